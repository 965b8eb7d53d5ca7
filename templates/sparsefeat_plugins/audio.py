"""Sound as frames for VQ: Fourier transform, mel bands, logarithm, cepstrum."""

import io
import os
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, rfft
from scipy.io import wavfile

import sparsefeat as sf

_PRE_EMPHASIS = 0.97
# Bands more than 80 dB below the loudest count as silence.
_DYNAMIC_RANGE = 1e-8


@sf.frames_plugin("audio.mel", field="audio")
def mel_frames(
    sound: Any,
    rate: int = 16_000,
    bands: int = 26,
    cepstra: int | None = 13,
    deltas: bool = True,
    window: float = 0.025,
    hop: float = 0.01,
) -> Any:
    """A sound's mel spectrum every 10 ms, whatever its loudness.

    `sound` is a WAV file's path or bytes, resampled to `rate`, or samples at that rate.
    `cepstra` keeps that many cosine coefficients; None keeps the log bands. `deltas` appends
    how fast each changes. `window` and `hop` are seconds.
    """
    samples = _read_samples(sound, rate)
    if not samples.size:
        return None
    size, step = round(window * rate), round(hop * rate)
    emphasized = np.zeros(max(size, samples.size))
    emphasized[: samples.size] = samples
    emphasized[1 : samples.size] -= _PRE_EMPHASIS * samples[:-1]
    windows = sliding_window_view(emphasized, size)[::step] * np.hamming(size)
    length = 1 << (size - 1).bit_length()
    energies = np.abs(rfft(windows, length)) ** 2 @ _build_mel_filters(rate, length, bands)
    frames = np.log(energies / (energies.max() or 1) + _DYNAMIC_RANGE)
    if cepstra:
        frames = dct(frames, norm="ortho")[:, :cepstra]
        # Higher coefficients vary less, and would hardly count in a Euclidean distance.
        frames = frames * np.sqrt(np.arange(1, frames.shape[1] + 1))
    if deltas:
        padded = frames[np.clip(np.arange(-2, len(frames) + 2), 0, len(frames) - 1)]
        frames = np.hstack([frames, padded[4:] - padded[:-4]])
    return frames.astype(np.float32)


def _read_samples(sound: Any, rate: int) -> Any:
    source_rate = rate
    if isinstance(sound, str | os.PathLike | bytes):
        source_rate, sound = wavfile.read(io.BytesIO(sound) if isinstance(sound, bytes) else sound)
    samples = np.array(sound, np.float64)
    if samples.ndim == 2:
        samples = samples.mean(axis=int(samples.shape[0] >= samples.shape[1] or not samples.size))
    if not samples.size:
        return samples
    # 8-bit files are unsigned, so their silence is 128.
    samples -= samples.mean()
    if source_rate != rate:
        from scipy.signal import resample_poly

        samples = resample_poly(samples, rate, source_rate)
    return samples


@cache
def _build_mel_filters(rate: int, length: int, bands: int) -> Any:
    """Return triangles that are evenly spaced in pitch, as (frequencies, bands)."""
    mels = np.linspace(0, np.log1p(rate / 2 / 700), bands + 2)
    corners = 700 * np.expm1(mels)
    hertz = np.fft.rfftfreq(length, 1 / rate)
    triangles = [
        np.interp(hertz, band_corners, [0, 1, 0])
        for band_corners in sliding_window_view(corners, 3)
    ]
    return np.column_stack(triangles)
