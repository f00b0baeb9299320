#![allow(dead_code, unused_imports)]

mod printable;
mod session;
mod ui;
