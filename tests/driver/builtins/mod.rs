//! The built-in functions, against values worked out on the host.

mod atomics;
mod clang;
mod collectives;
mod conversions;
mod images;
mod integers;
mod math;
mod pipes;
mod scalars;
mod vectors;
