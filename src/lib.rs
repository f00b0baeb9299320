#![allow(dead_code, unused_imports)]

mod diff;
mod rules;
