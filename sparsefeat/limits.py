"""Maximum input sizes, set above realistic workloads. Larger input raises `LimitError`."""

MESSAGE_BYTES = 100 * 2**20
MAIL_HEADER_BYTES = 2**20
MIME_DEPTH = 64
# Counted before parsing, as the lines of a multipart body that could open a part.
MIME_PARTS = 2**17
RECIPE_DEPTH = 32
# One text field, one line, or one member of an archive after decompression.
TEXT_BYTES = 256 * 2**20
# The files in a workbook after decompression.
WORKBOOK_BYTES = 2**30
# A compressed stream may expand by this factor once its output exceeds TEXT_BYTES.
COMPRESSION_RATIO = 1000
CROSS_FEATURES_PER_ROW = 2**25
TEMPLATE_BLOCKS = 2**16
THERMOMETER_THRESHOLDS = 2**12
VECTOR_LENGTH = 2**18
CODEBOOK_SIZE = 2**18
# Classes (or class features) times columns: 4 GiB of float32 weights.
MODEL_WEIGHTS = 2**30
# Rows times columns of a centered matrix that is made dense for another library.
DENSE_CELLS = 2**26
# Columns of a matrix passed to a step or a model: every 32-bit hash can have its own column.
MATRIX_COLUMNS = 2**32
# One string table, whose kernel addresses the text and its int64 offsets with 32 bits.
VOCABULARY_TERMS = 2**29 - 2
VOCABULARY_BYTES = 2**32 - 1
# The ids, labels or names of an npz file, each padded to the longest.
NPZ_TEXT_BYTES = 2**32
# Column names in a Parquet footer; Arrow's reader stops at 100 MB, and stores them encoded.
PARQUET_METADATA_BYTES = 2**26
# Columns of a table file, lists and objects inside one of its fields, and cells (including
# missing values) that one batch may expand to.
TABLE_COLUMNS = 2**17
FIELD_DEPTH = 16
BATCH_CELLS = 2**25
# Values that DropIsolated compares; its default distance needs a few times the stored values.
NEIGHBOUR_WORK = 10**11
# A recipe file, and the terms that it has after its definitions are expanded.
RECIPE_BYTES = 2**20
RECIPE_TERMS = 2**17
# The defaults of `serve`: one message, the time to send a request, and clients served at once.
SERVER_MESSAGE_BYTES = 2**25
SERVER_TIMEOUT_SECONDS = 30
SERVER_CONNECTIONS = 64
