//! Kernel times added up into a model step. No I/O.
