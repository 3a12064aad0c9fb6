//! Carrying out what has been permitted: commands, changes to files, and calls of MCP servers.

mod background;

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeSet,
    fs::{File, TryLockError},
    io,
    path::PathBuf,
    rc::{Rc, Weak},
    sync::Arc,
    time::Duration,
};

use reqwest::Url;
use serde_json::Value;
use tokio::{sync::Mutex, task::JoinHandle, time::Instant};

use super::jobs::{JobTable, ListedJob};
use crate::{
    blocking,
    changes::{Recorder, RunSummary},
    files::{self, Change, FileState},
    mcp::Servers,
    network::Doorkeeper,
    permission::Access,
    process::{
        Finished, Launcher, OutputStore, Overflow, Program, RunningCommand, SavedOutput,
        SupervisorHandle,
        sandbox::{Policy, Scratch, Strength},
    },
    protocol::{EventSender, Mode},
    settings::Settings,
    tools::{ToolOutcome, ToolOutput, Write, bash::Command, web_fetch::Page},
};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// After this long, a write is given up. The holder of the lock has most likely been stopped.
const LOCK_TIMEOUT: Duration = Duration::from_secs(90);
/// How long the end of a run waits for a write or a record that is under way, so that a signal is
/// obeyed even where the disk hangs. What is left then is dealt with as after a kill.
const END_OF_RUN_TIMEOUT: Duration = Duration::from_secs(5);

/// Everything of a session's that touches the world outside.
///
/// It decides nothing; that is the `Gate`'s job. Sandboxes and servers start when they are first
/// needed, and all that it started ends with `shut_down`.
pub struct Executor {
    settings: RefCell<Rc<Settings>>,
    pub(super) launcher: Rc<Launcher>,
    sandboxes: RefCell<Rc<Sandboxes>>,
    /// It outlasts a change of mode.
    pub(super) scratch: Rc<Scratch>,
    servers: OnceCell<Servers>,
    /// A cancel leaves the command here, so that the end of the run can wait until it is gone.
    running_command: Mutex<Option<RunningCommand>>,
    /// Locked while files are changed or recorded, so that the end of a run can wait for that.
    /// `None` inside where there is nothing to undo into, as in a trial's copy.
    recorder: Arc<Mutex<Option<Recorder>>>,
    /// The id of the conversation that the present run belongs to.
    conversation: RefCell<String>,
    /// The jobs of the session's own agent.
    pub(super) jobs: JobTable,
    /// Those, and the jobs of its subagents.
    all_jobs: RefCell<Vec<Weak<ListedJob>>>,
    keeps_jobs: Cell<bool>,
    saved_output: OnceCell<Arc<OutputStore>>,
    janitor: RefCell<Option<JoinHandle<()>>>,
    pub(super) doorkeeper: Rc<Doorkeeper>,
    /// What `web_fetch` was last asked for, and got.
    pub(super) last_page: RefCell<Option<(Url, Rc<Page>)>>,
}

/// The sandboxes of one mode. Whether a sandbox has the network is fixed when it starts.
#[derive(Default)]
struct Sandboxes {
    offline: OnceCell<SupervisorHandle>,
    online: OnceCell<SupervisorHandle>,
}

/// Held from the check of a file to its replacement, so that runs in one project lose no edit.
pub struct WriteLock {
    _project_root: Option<File>,
}

impl Executor {
    pub fn new(settings: Rc<Settings>, launcher: Rc<Launcher>, keeps_undo: bool) -> Self {
        let recorder = keeps_undo.then(|| Recorder::new(&settings));
        Self {
            doorkeeper: Rc::new(Doorkeeper::new(&settings.permissions)),
            last_page: RefCell::default(),
            settings: RefCell::new(settings),
            launcher,
            sandboxes: RefCell::default(),
            scratch: Rc::default(),
            servers: OnceCell::new(),
            running_command: Mutex::default(),
            recorder: Arc::new(Mutex::new(recorder)),
            conversation: RefCell::default(),
            jobs: JobTable::default(),
            all_jobs: RefCell::default(),
            keeps_jobs: Cell::new(false),
            saved_output: OnceCell::new(),
            janitor: RefCell::default(),
        }
    }

    /// Uses scratch space that outlasts the session, if there is one. Its owner removes it.
    pub fn sharing(mut self, scratch: Option<Rc<Scratch>>) -> Self {
        if let Some(scratch) = scratch {
            self.scratch = scratch;
        }
        self
    }

    fn settings(&self) -> Rc<Settings> {
        Rc::clone(&self.settings.borrow())
    }

    /// A sandbox is made for one mode, so a change of mode ends what runs in it.
    pub(super) async fn reconfigure(&self, settings: Rc<Settings>) {
        let new_mode = settings.permissions.mode;
        let old = self.settings.replace(settings);
        if old.permissions.mode != new_mode {
            self.sandboxes.take().shut_down().await;
        }
    }

    /// Ends every program that the session started, and waits until they are gone.
    pub async fn shut_down(&self) {
        if let Some(servers) = self.servers.get() {
            servers.stop().await;
        }
        self.jobs.clear();
        self.remove_saved_output().await;
        let sandboxes = self.sandboxes.take();
        tokio::join!(sandboxes.shut_down(), self.launcher.shut_down());
        if Rc::strong_count(&self.scratch) == 1 {
            self.scratch.remove().await;
        }
    }

    pub(super) fn set_conversation(&self, id: &str) {
        // The ids of another conversation's jobs mean nothing in this one.
        if self.conversation.replace(id.to_owned()) != id {
            self.jobs.clear();
        }
    }

    /// Returns the files that the run changed. Later changes belong to another run.
    pub(super) async fn end_run(&self, events: &EventSender) -> BTreeSet<String> {
        if let Some(command) = self.running_command.lock().await.take() {
            command.end().await;
        }
        if !self.keeps_jobs.get() {
            self.kill_jobs().await;
        }
        // As a task of its own, it finishes even if it is no longer waited for.
        let closing = tokio::spawn(close_run(Arc::clone(&self.recorder)));
        let Ok(Ok(summary)) = tokio::time::timeout(END_OF_RUN_TIMEOUT, closing).await else {
            events.warn("this run's changes are not all recorded yet; `zero diff` will show them");
            return BTreeSet::new();
        };
        for warning in summary.warnings {
            events.warn(warning);
        }
        summary.files
    }

    /// Runs `work` on another thread. Once it has begun, it finishes even if this is dropped.
    async fn with_recorder<T: Send + 'static>(
        &self,
        work: impl FnOnce(Option<&mut Recorder>) -> T + Send + 'static,
    ) -> T {
        let mut recorder = Arc::clone(&self.recorder).lock_owned().await;
        if let Some(recorder) = recorder.as_mut() {
            recorder.set_conversation(&self.conversation.borrow());
        }
        blocking::run(move || work(recorder.as_mut())).await
    }

    /// Starts the MCP servers, unless they are running.
    pub async fn start_servers(&self, events: &EventSender) {
        if self.servers.get().is_none() {
            let servers = Servers::start(&self.settings(), &self.launcher, events).await;
            self.servers.get_or_init(|| servers);
        }
    }

    pub async fn call_server(
        &self,
        name: &str,
        arguments: &Value,
        events: &EventSender,
    ) -> ToolOutcome<ToolOutput> {
        let Some(servers) = self.servers.get() else {
            return Err(say!(tool_gone, name));
        };
        let settings = self.settings();
        // Boxed, since starting a server again takes a large future.
        Box::pin(servers.call(name, arguments, &settings, &self.launcher, events)).await
    }

    pub fn servers(&self) -> Option<&Servers> {
        self.servers.get()
    }

    /// How well commands with this access would be confined. It starts their sandbox to find out.
    pub(super) async fn sandbox_strength(&self, access: Access) -> io::Result<Strength> {
        let sandboxes = Rc::clone(&self.sandboxes.borrow());
        self.supervisor(&sandboxes, access).strength().await
    }

    /// `audience` gets the command's last lines while it runs.
    pub(super) async fn run_command(
        &self,
        command: &Command,
        access: Access,
        audience: Option<&EventSender>,
    ) -> io::Result<Finished> {
        let sandboxes = Rc::clone(&self.sandboxes.borrow());
        let supervisor = self.supervisor(&sandboxes, access);
        let program = self.program_of(command);
        let store = Some(self.output_store());
        let timeout = command.time_limit();
        // Such a command can change nothing, so it needs no record and may run beside others.
        if self.is_read_only(access) {
            let starting = self
                .launcher
                .start(supervisor, &program, timeout, None, store);
            let mut running = starting.await?;
            let status = running.wait_showing(audience).await?;
            return Ok(running.finish(status).await);
        }

        let mut slot = self.running_command.lock().await;
        let is_alone = self.running_jobs().is_empty();
        let end_stamp = self
            .with_recorder(|recorder| recorder?.before_command())
            .await;
        let starting = self
            .launcher
            .start(supervisor, &program, timeout, end_stamp, store);
        let finished = run_in_slot(&mut slot, starting, audience).await;
        // A job may have worked on after the command's end.
        let alone = finished.as_ref().ok().filter(|_| is_alone);
        let ended = alone.and_then(|finished| finished.ended_unseen);
        self.with_recorder(move |recorder| recorder.map(|recorder| recorder.after_command(ended)))
            .await;
        finished
    }

    /// Runs a command outside the sandbox. What it changes belongs to no run. If this future is
    /// dropped, call `stop_unrecorded`.
    pub(super) async fn run_unrecorded(
        &self,
        command: &Command,
        audience: Option<&EventSender>,
    ) -> io::Result<Finished> {
        let program = self.program_of(command);
        let store = Some(self.output_store());
        let supervisor = &self.launcher.unconfined;
        let timeout = command.time_limit();
        let mut slot = self.running_command.lock().await;
        let starting = self
            .launcher
            .start(supervisor, &program, timeout, None, store);
        run_in_slot(&mut slot, starting, audience).await
    }

    /// Ends the command that `run_unrecorded` has left, and returns what it has printed.
    pub(super) async fn stop_unrecorded(&self) -> Option<String> {
        let running = self.running_command.lock().await.take()?;
        Some(running.stop().await.output)
    }

    fn program_of(&self, command: &Command) -> Program {
        let settings = self.settings();
        let folder = command.folder.as_ref().unwrap_or(&settings.workspace.cwd);
        self.launcher.shell(&command.command, folder)
    }

    fn is_read_only(&self, access: Access) -> bool {
        self.settings().permissions.mode == Mode::ReadOnly && access != Access::Full
    }

    /// It costs nothing on disk until some output needs a file.
    fn output_store(&self) -> Arc<OutputStore> {
        let store = self.saved_output.get_or_init(|| {
            let store = Arc::new(OutputStore::new(&self.settings()));
            let kept = Arc::clone(&store);
            let launcher = Rc::clone(&self.launcher);
            let keeping = async move { kept.keep_janitor(&launcher).await };
            self.janitor
                .replace(Some(tokio::task::spawn_local(keeping)));
            store
        });
        Arc::clone(store)
    }

    pub(super) async fn save_output(&self, output: &str) -> io::Result<SavedOutput> {
        let mut overflow = Overflow::new(self.output_store());
        overflow.push(output.as_bytes());
        overflow.save().await
    }

    async fn remove_saved_output(&self) {
        let Some(store) = self.saved_output.get().map(Arc::clone) else {
            return;
        };
        let removing = blocking::run(move || store.remove());
        let _ = tokio::time::timeout(END_OF_RUN_TIMEOUT, removing).await;
        if let Some(janitor) = self.janitor.take() {
            janitor.abort();
            let _ = janitor.await;
        }
    }

    fn supervisor<'a>(&'a self, sandboxes: &'a Sandboxes, access: Access) -> &'a SupervisorHandle {
        let sandbox = match access {
            Access::Full => return &self.launcher.unconfined,
            Access::Sandbox => &sandboxes.offline,
            Access::Network => &sandboxes.online,
        };
        sandbox.get_or_init(|| {
            let has_network = access == Access::Network;
            let policy = Policy::with_scratch(&self.settings(), has_network, &self.scratch);
            if access == Access::Sandbox && self.settings().permissions.wants_proxy() {
                return SupervisorHandle::behind_proxy(policy, Rc::clone(&self.doorkeeper));
            }
            SupervisorHandle::new(Some(policy))
        })
    }

    pub(super) async fn lock_writes(&self) -> ToolOutcome<WriteLock> {
        let root = File::open(&self.settings().workspace.root).ok();
        let deadline = Instant::now() + LOCK_TIMEOUT;
        while let Some(root) = &root
            && matches!(root.try_lock(), Err(TryLockError::WouldBlock))
        {
            if Instant::now() > deadline {
                return Err(say!(project_locked, seconds = LOCK_TIMEOUT.as_secs()));
            }
            tokio::time::sleep(LOCK_POLL_INTERVAL).await;
        }
        Ok(WriteLock {
            _project_root: root,
        })
    }

    /// The first file that is no longer as it was when the write was planned.
    pub(super) async fn find_outdated(&self, write: &Arc<Write>) -> Option<PathBuf> {
        let write = Arc::clone(write);
        blocking::run(move || {
            let outdated = write.changes.iter().find(|change| is_outdated(change))?;
            Some(outdated.path.clone())
        })
        .await
    }

    /// Saves what the files hold, and then changes all of them or none. Once this has begun, it
    /// finishes even if it is dropped.
    pub(super) async fn commit(&self, write: &Arc<Write>, lock: WriteLock) -> ToolOutcome<()> {
        let write = Arc::clone(write);
        let applying = self.with_recorder(move |recorder| {
            let _lock = lock;
            match recorder {
                Some(recorder) => recorder.apply(&write.changes),
                None => files::apply(&write.changes),
            }
        });
        applying.await.map_err(|(path, error)| {
            say!(
                write_failed,
                path = self.settings().workspace.display(&path),
                error
            )
        })
    }
}

/// The command lies in `slot` while it runs, and stays there if this is dropped.
async fn run_in_slot(
    slot: &mut Option<RunningCommand>,
    starting: impl Future<Output = io::Result<RunningCommand>>,
    audience: Option<&EventSender>,
) -> io::Result<Finished> {
    let status = slot.insert(starting.await?).wait_showing(audience).await;
    let running = slot.take().ok_or(io::ErrorKind::NotFound)?;
    Ok(running.finish(status?).await)
}

/// A cancelled run may still be in the middle of a write, which must be whole. So this waits.
async fn close_run(recorder: Arc<Mutex<Option<Recorder>>>) -> RunSummary {
    let mut recorder = recorder.lock_owned().await;
    if !recorder.as_ref().is_some_and(Recorder::has_open_run) {
        return RunSummary::default();
    }
    blocking::run(move || recorder.as_mut().map(Recorder::end_run).unwrap_or_default()).await
}

fn is_outdated(change: &Change) -> bool {
    match FileState::read(&change.path) {
        Ok(now) => now != change.before,
        Err(_) => true,
    }
}

impl Sandboxes {
    async fn shut_down(&self) {
        for sandbox in [&self.offline, &self.online] {
            if let Some(supervisor) = sandbox.get() {
                supervisor.shut_down().await;
            }
        }
    }
}
