//! With scripted peers only.
