"""Reading mail, text and tables, and writing matrices.

A read passes through these modules in order: `reading` (the entry point), `filesystem` (lists the
files), `detection` (selects a format), `formats` (one `Reader` per format), `inference` (infers
the schema), `schema` (converts rows to it) and `source` (the result). `writers` exports matrices.
"""
