//! Symbols, type layouts and instruction evidence from ELF and DWARF.
