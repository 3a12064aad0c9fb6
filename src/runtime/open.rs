//! Opening a session for the user: from settings to an agent that is ready for a task.

use std::{path::Path, rc::Rc, sync::Arc};

use super::{
    SessionOptions, SessionStorage,
    history::{self, ChosenModel},
    providers::{Providers, launcher_for},
    session::{Session, UserSession},
    setup, subagent,
};
use crate::{
    agent::{Agent, AnswerSchema, Budget, Executor, Gate, Meter, Role, Services},
    blocking,
    changes::{self, Surroundings},
    failure::{Failure, Result, within_timeout},
    files,
    hooks::Hooks,
    message::{Image, ImageLoad},
    process::Launcher,
    prompt::EarlyMap,
    protocol::{Event, EventSender, Inbox},
    settings::Settings,
    tools::image,
};

/// All that is needed to open a session.
pub struct Opening {
    pub settings: Settings,
    pub options: SessionOptions,
    pub budget: Rc<Budget>,
    pub providers: Rc<Providers>,
}

impl Opening {
    /// The whole life of a session: it opens, carries out operations, and ends all it started.
    pub async fn serve(self, mut inbox: Inbox) {
        let events = inbox.events();
        let launcher = Rc::new(launcher_for(&self.settings));
        let clock_started = self.options.clock_started;
        let timeout = self.settings.run.timeout;
        let opening = self.open(Rc::clone(&launcher), &events);
        let opened = match clock_started {
            Some(started) => {
                inbox
                    .run_cancellable(within_timeout(timeout, started, opening))
                    .await
            }
            None => inbox.run_cancellable(opening).await,
        };
        match opened {
            Ok(session) => session.serve(inbox).await,
            Err(failure) => {
                events.send(Event::Done(Err(failure)));
                // Some MCP servers may have started by now.
                launcher.shut_down().await;
            }
        }
    }

    /// Faults that can be found here come before anything is asked of a provider.
    async fn open(self, launcher: Rc<Launcher>, events: &EventSender) -> Result<Session> {
        let mut settings = self.settings;
        let options = self.options;
        for warning in &settings.warnings {
            events.warn(warning.clone());
        }
        let map = EarlyMap::start(&settings);
        let saved = history::find(&options.history, &settings)?;
        let transcript = history::open(saved.as_ref(), &options.storage, &settings, events)?;
        let stored = &transcript.conversation.prefix;
        if options.prefers_stored_model {
            history::give_way_to_stored_model(&mut settings.model, stored);
        }
        history::fill_in_stored_model(&mut settings.model, stored);
        let settings = Rc::new(settings);

        let images = load_images(&settings)?;
        let role = Role::Main {
            answer_schema: load_answer_schema(&settings, events).await?,
            attaches_mentions: options.attaches_mentions,
            open_subagent: subagent::open,
        };
        let keeps_undo = matches!(options.storage, SessionStorage::Project);
        if keeps_undo && changes::has_open_runs(&settings.store) {
            let surroundings = Surroundings::of(&settings);
            blocking::run(move || changes::settle(&surroundings)).await;
        }
        let services = Services {
            hooks: Rc::new(Hooks::load(&settings, Rc::clone(&launcher), events)?),
            gate: Rc::new(Gate::new(&settings, events)),
            executor: Rc::new(
                Executor::new(Rc::clone(&settings), launcher, keeps_undo)
                    .sharing(options.scratch.clone()),
            ),
            meter: Rc::new(Meter::new(self.budget, settings.run.max_turns)),
            sends_diffs: options.sends_diffs,
            sends_edits: options.sends_edits,
            sends_output: options.sends_output,
        };

        services.executor.keep_jobs_between_runs(options.keeps_jobs);

        let provider = self.providers.connect(&settings, events).await?;
        let gate = &services.gate;
        let executor = &services.executor;
        let setup = setup::build(settings, provider, map, gate, executor, events).await?;
        let chosen = ChosenModel::from(&setup);
        let agent = Agent::new(setup, services, role, transcript, events.clone());
        Ok(Session {
            agent,
            events: events.clone(),
            title: saved.map(|saved| saved.title),
            images,
            clock_started: options.clock_started,
            user: Some(UserSession {
                providers: self.providers,
                storage: options.storage,
                chosen,
            }),
        })
    }
}

/// On another thread, since compiling a large schema takes long.
async fn load_answer_schema(
    settings: &Settings,
    events: &EventSender,
) -> Result<Option<Arc<AnswerSchema>>> {
    let Some(path) = settings.run.output_schema.clone() else {
        return Ok(None);
    };
    let schema = blocking::run(move || AnswerSchema::load(&path)).await?;
    for warning in &schema.warnings {
        events.warn(warning.clone());
    }
    Ok(Some(Arc::new(schema)))
}

/// The files of `--image`.
fn load_images(settings: &Settings) -> Result<Vec<Image>> {
    let mut images = Vec::new();
    let mut load = ImageLoad::default();
    for path in &settings.run.images {
        let refuse = |why| Failure::Usage(format!("--image: {} {why}", path.display()));
        let image = load_image(path).map_err(refuse)?;
        load.add(&image);
        if !load.fits() {
            let limit = ImageLoad::describe_limit();
            return Err(refuse(format!(
                "is past the limit of {limit}; give fewer, or scale them down"
            )));
        }
        images.push(image);
    }
    Ok(images)
}

fn load_image(path: &Path) -> Result<Image, String> {
    let (bytes, size) = files::read_bounded(path, Image::MAX_BYTES)
        .map_err(|error| format!("cannot be read: {error}"))?;
    image::admit(&bytes, size)
}
