"""Character tables for the tokenizer kernels."""
