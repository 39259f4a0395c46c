//! `mwa tests check`.
