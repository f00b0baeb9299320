pub mod diff;
pub mod review;
pub mod text;
pub mod theme;
