#![allow(dead_code, unused_imports)]

mod diff;
mod printable;
mod rules;
mod session;
mod ui;
