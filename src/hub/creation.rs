//! From a request for a new session to its seed: first the disk's part, then the hub's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::caller::ClientId;
use super::configs::Configs;
use super::session::{Bequest, Client, MAX_LIVE, Seed, Supervision};
use super::sessions::Sessions;
use crate::api::{NewSession, Origin, Refusal};
use crate::config::{Agent, expand_home, project_of, root_of};
use crate::session::{Control, Mode, SessionId};
use crate::worktree::{Checkout, Naming};

/// A new session, with all that had to be read from the disk for it.
pub struct Located {
    new: NewSession,
    bequest: Option<Bequest>,
    origin: Origin,
    agent: Agent,
    cwd: PathBuf,
    project: PathBuf,
    root: Option<PathBuf>,
    /// The data folder, with its links followed.
    data: PathBuf,
}

impl Located {
    /// Blocks while it reads the config and looks at the folder.
    pub fn find(
        mut new: NewSession,
        mut bequest: Option<Bequest>,
        origin: Origin,
        configs: &Configs,
        data: &Path,
    ) -> Result<Located, Refusal> {
        if let Some(bequest) = &mut bequest {
            new.cwd = Some(bequest.cwd.display().to_string());
            new.agent_args.splice(..0, bequest.agent_args.drain(..));
            bequest.settings.append(&mut new.settings);
            new.settings.append(&mut bequest.settings);
        }
        if new.reviews.is_some() {
            new.settings.insert(Control::MODE.into(), Mode::ASK.into());
        }
        let config = configs.read(&origin.config);
        let agent = config.current()?.agent(&new.agent).map_err(Refusal::Config)?.clone();
        let cwd = session_folder(new.cwd.as_deref(), &origin, agent.remote)?;
        if agent.address.is_some() && !new.agent_args.is_empty() {
            return Err(Refusal::TakesNoArguments(agent.name));
        }
        if agent.remote && new.worktree {
            return Err(Refusal::RemoteWorktree);
        }
        let project = if agent.remote { cwd.clone() } else { project_of(&cwd) };
        let root = if agent.remote { None } else { root_of(&cwd) };
        let data = data.canonicalize().unwrap_or(data.to_owned());
        Ok(Located { new, bequest, origin, agent, cwd, project, root, data })
    }

    pub fn into_seed(
        self,
        id: SessionId,
        asked_by: ClientId,
        sessions: &Sessions,
        configs: &Configs,
    ) -> Result<Seed, Refusal> {
        let Located { new, mut bequest, origin, agent, mut cwd, project, mut root, data } = self;
        if !sessions.has_room() {
            return Err(Refusal::TooManySessions(MAX_LIVE));
        }
        if let Some(holder) =
            new.thread.as_ref().and_then(|thread| sessions.holder_of((thread, true), id))
        {
            return Err(Refusal::ThreadInUse(holder));
        }
        let name = match &new.name {
            Some(name) => sessions.check_name(name, id)?,
            None => sessions.unique_name(&agent.name, id),
        };
        let mut worktree = None;
        if new.worktree {
            // The session moves from its folder to the same place in the worktree.
            let source = root.ok_or_else(|| Refusal::NoRepository(cwd.clone()))?;
            let below = cwd.strip_prefix(&source).unwrap_or(Path::new("")).to_owned();
            let heritage = bequest.as_mut().and_then(|it| it.heritage.take()).map(Box::new);
            // The fork of a worktree merges where that one would.
            let (source, from) = match heritage.as_ref().and_then(|it| it.checkout.clone()) {
                Some(theirs) => (theirs.source, theirs.from),
                None => (source, new.base),
            };
            let is_unnamed = new.names_branch && new.name.is_none();
            let naming = if is_unnamed { Naming::AwaitsTask } else { Naming::Settled };
            let checkout =
                Checkout { from, heritage, naming, ..Checkout::plan(source, &data, id, &name) };
            cwd = checkout.folder.components().chain(below.components()).collect();
            root = Some(checkout.folder.clone());
            worktree = Some((checkout, new.group.unwrap_or(id)));
        }
        let shares_folder = |root: &Path| !agent.remote && cwd.starts_with(root);
        let neighbour = sessions
            .iter()
            .find(|other| other.is_live() && other.root().is_some_and(shares_folder));
        let tied_to = new.tied.then_some(asked_by);
        Ok(Seed {
            id,
            name,
            warning: neighbour
                .filter(|_| new.reviews.is_none())
                .map(|other| other.header().crowding()),
            bequest,
            reviews: new.reviews,
            agent: agent.name,
            agent_args: new.agent_args,
            settings: agent.settings.into_iter().chain(new.settings).collect(),
            cwd,
            project,
            root,
            worktree,
            thread: new.thread,
            prompt: new.prompt,
            budget: new.budget,
            supervision: Supervision { streams: new.streams, approve: new.approve, tied_to },
            client: Client { config: configs.get(&origin.config), origin: Arc::new(origin) },
        })
    }
}

/// Blocks while it follows the folder's links.
pub fn session_folder(
    given: Option<&str>,
    origin: &Origin,
    remote: bool,
) -> Result<PathBuf, Refusal> {
    let refuse = |words: String| Err(Refusal::BadFolder(words));
    if remote {
        let folder = given.map_or_else(|| origin.folder.clone(), PathBuf::from);
        let words = "A remote agent needs the full path of a folder on its side. Pass it with -C.";
        return if folder.is_absolute() { Ok(folder) } else { refuse(words.into()) };
    }
    let folder = origin.folder.join(expand_home(given.unwrap_or(".")));
    match folder.canonicalize() {
        Ok(found) if !found.is_dir() => refuse(format!("{} is not a folder", found.display())),
        Ok(found) if found.to_str().is_none() => refuse(format!(
            "Agents need a folder whose path is UTF-8, and {} is not",
            found.display()
        )),
        Ok(found) => Ok(found),
        Err(error) => refuse(format!("Cannot use the folder {}: {error}", folder.display())),
    }
}
