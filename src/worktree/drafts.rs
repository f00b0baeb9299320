//! Having git write a merge's files to a folder of drafts, as it would have written them in the
//! checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::error::{Result, cannot};
use super::git::Git;
use super::swap::Swap;
use super::{aside, disk};

/// git runs a filter in its work tree, where the filter may count on finding its own script.
const IN_CHECKOUT: &str =
    r#"cd "$WATCHDECK_CHECKOUT" || exit; export GIT_WORK_TREE="$WATCHDECK_CHECKOUT"; "#;

/// Takes the index that `git` names from the first commit to the second, between which `changed`
/// differ. It fails where `git merge` would.
pub async fn write(
    git: &Git,
    swap: &Swap,
    commits: [&str; 2],
    changed: BTreeSet<PathBuf>,
    lock: &File,
) -> Result<()> {
    git.call("update-index -q --unmerged --refresh").holding(lock).run().await?;
    // This also sees changes to files that are marked assume-unchanged or skip-worktree.
    let trial = git.call("read-tree -m -u -n --no-recurse-submodules");
    trial.args(commits).holding(lock).run().await?;
    let (root, drafts) = (swap.root.to_path_buf(), swap.drafts());
    aside(move || copy_attributes(&root, &drafts, &changed)).await?;
    // Only in a work tree does git heed sparse patterns, and the attributes to come.
    let git = with_filters_in(git, &swap.root).await?.with("GIT_WORK_TREE", swap.drafts());
    git.call("read-tree -m -u --no-recurse-submodules").args(commits).holding(lock).run().await
}

/// git looks in its work tree for the attributes that the index lacks.
fn copy_attributes(root: &Path, drafts: &Path, changed: &BTreeSet<PathBuf>) -> Result<()> {
    let folders: BTreeSet<&Path> =
        changed.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    for file in folders.iter().map(|folder| folder.join(".gitattributes")) {
        let stays = !file.ancestors().any(|path| changed.contains(path));
        if stays && disk::has_file(root, &file) {
            let draft = drafts.join(&file);
            disk::copy(&root.join(&file), &draft).map_err(cannot("copy", &file))?;
        }
    }
    Ok(())
}

async fn with_filters_in(git: &Git, checkout: &Path) -> Result<Git> {
    let listed = git.call(r"config -z --get-regexp ^filter\..*\.(clean|smudge|process)$");
    let listed = listed.answer().await?.unwrap_or_default();
    // The last value of a setting counts, and an empty one turns the filter off.
    let commands: BTreeMap<_, _> =
        listed.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let mut git = git.clone().with("WATCHDECK_CHECKOUT", checkout);
    for (key, command) in commands.into_iter().filter(|(_, command)| !command.is_empty()) {
        git = git.setting(key, &format!("{IN_CHECKOUT}{command}"));
    }
    Ok(git)
}

/// By the index's time, git knows which of its entries it must not trust.
pub fn copy_index(index: &Path, copy: &Path) -> Result<()> {
    let copied = || {
        // A checkout of no files need not have one.
        if index.try_exists()? {
            fs::copy(index, copy)?;
            File::open(copy)?.set_modified(index.metadata()?.modified()?)?;
        }
        Ok(())
    };
    copied().map_err(cannot("copy", index))
}
