"""Read and write files, profile and align columns, and tokenise once into integer arrays."""
