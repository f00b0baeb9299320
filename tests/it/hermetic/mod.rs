//! With scripted peers only. They need nothing but `sh` and coreutils.

mod acp_extras;
mod approvals;
mod budgets;
mod cli_approvals;
mod cli_run;
mod cli_sessions;
mod composer;
mod conduct;
mod cost;
mod counting;
mod damage;
mod data_folder;
mod deck;
#[cfg(target_os = "linux")]
mod full_disk;
mod habits;
mod hub;
mod inbox;
mod journal;
mod launching;
#[cfg(target_os = "linux")]
mod limits;
mod notify;
mod partial;
#[cfg(target_os = "linux")]
mod processes;
mod protocol;
mod quota;
mod restart;
mod revisions;
mod roster;
mod rules;
mod settings;
mod shell;
mod slowness;
mod terminal;
mod transcript;
mod unprompted;
mod whole_bill;
