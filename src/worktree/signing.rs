//! Signing the commits of a merge and checking the result, as git does for the user's own.

use super::error::{Error, Result, refuse};
use super::git::Git;

/// Each setting that names a program for signing, with what git runs without it.
const PROGRAMS: [(&str, &str); 5] = [
    ("gpg.program", "gpg"),
    ("gpg.openpgp.program", "gpg"),
    ("gpg.x509.program", "gpgsm"),
    ("gpg.ssh.program", "ssh-keygen"),
    ("gpg.ssh.defaultkeycommand", "false"),
];

/// Makes commits that nothing refers to yet.
pub struct Committer {
    git: Git,
    signs: bool,
}

impl Committer {
    /// A commit that is only looked at is not signed, since that may ask for a passphrase.
    pub async fn new(git: &Git, is_kept: bool) -> Result<Committer> {
        let git = with_identity(git.clone()).await;
        let signs = is_kept && git.is_set("commit.gpgsign").await?;
        Ok(Committer { git: if signs { with_users_programs(git).await? } else { git }, signs })
    }

    /// It has an identity even where the user has none.
    pub fn git(&self) -> &Git {
        &self.git
    }

    pub async fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let call = self.git.call(if self.signs { "commit-tree -S" } else { "commit-tree" });
        let call = call.args(parents.iter().flat_map(|parent| ["-p", parent])).arg(tree);
        let made = call.input(format!("{message}\n").replace('\0', "").into()).line().await;
        made.map_err(|cause| if self.signs { Error::Unsigned(cause.into()) } else { cause })
    }

    /// Refuses a commit that `git merge` would not take into this branch.
    pub async fn check_signature(&self, branch: &str, commit: &str) -> Result<()> {
        let setting = |key: String| self.git.call("config --get").arg(key).answer();
        let options = setting(format!("branch.{branch}.mergeOptions")).await?.unwrap_or_default();
        let is_wanted = match options.split_whitespace().rfind(|it| it.ends_with("-signatures")) {
            Some(option) => option == "--verify-signatures",
            None => self.git.is_set("merge.verifySignatures").await?,
        };
        if !is_wanted {
            return Ok(());
        }
        let trust = setting("gpg.minTrustLevel".into()).await?.unwrap_or("marginal".into());
        let git = with_users_programs(self.git.clone()).await?.setting("gpg.minTrustLevel", &trust);
        if git.call("verify-commit").arg(commit).answer().await?.is_none() {
            refuse!(
                "git is set to verify the signature of what is merged into {branch}, and this work \
                 has none that it trusts. Commit it in the worktree with `git commit -S`, and set \
                 `commit.gpgsign` for the merge commit."
            );
        }
        Ok(())
    }

    /// How many of the commits that `new` adds to `old` should be signed, and are not.
    pub async fn count_unsigned(&self, old: &str, new: &str) -> Result<usize> {
        if !self.signs {
            return Ok(0);
        }
        let raw = self.git.call("rev-list --header").arg(format!("{old}..{new}")).line().await?;
        let is_signed = |commit: &str| {
            commit
                .lines()
                .take_while(|line| !line.is_empty())
                .any(|line| line.starts_with("gpgsig"))
        };
        Ok(raw.split_terminator('\0').filter(|commit| !is_signed(commit)).count())
    }
}

/// A merge should not fail for want of `user.name`.
async fn with_identity(mut git: Git) -> Git {
    for (role, question) in
        [("AUTHOR", "var GIT_AUTHOR_IDENT"), ("COMMITTER", "var GIT_COMMITTER_IDENT")]
    {
        if git.call(question).bytes().await.is_err() {
            git = git.with(&format!("GIT_{role}_NAME"), "watchdeck");
            git = git.with(&format!("GIT_{role}_EMAIL"), "watchdeck@localhost");
        }
    }
    git
}

/// An agent can write the repository's config, so a program that is named there is not run.
async fn with_users_programs(mut git: Git) -> Result<Git> {
    let listed = git.call(r"config -z --show-scope --get-regexp ^gpg\.").answer().await?;
    let mut fields = listed.as_deref().unwrap_or_default().split('\0');
    let mut own = Vec::new();
    while let Some((scope, setting)) = fields.next().zip(fields.next()) {
        let (key, value) = setting.split_once('\n').unwrap_or((setting, ""));
        let Some((_, default)) = PROGRAMS.iter().find(|(name, _)| *name == key) else { continue };
        match scope {
            "system" | "global" | "command" => own.push((key, value)),
            _ => git = git.setting(key, default),
        }
    }
    // The last value of a setting counts.
    Ok(own.into_iter().fold(git, |git, (key, value)| git.setting(key, value)))
}
