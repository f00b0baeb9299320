//! Worktrees, changes, merge and undo.
