//! The inference loop, which labels the waiting requests in batches.
//!
//! A long conversation is first encoded into the labeller's cache one slice at a time, between the
//! batches of other requests. It then joins a batch, where only its last slice is new.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use erc_data::{Conversation, RoleMap, Turn};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::model::{Model, Predictions};

/// A larger batch is no more efficient, and delays its first request.
const MAX_BATCH_SIZE: usize = 32;
/// About 500 tokens.
const SLICE_BYTES: usize = 2048;
/// The cost of a turn's special tokens, as bytes of text.
const TURN_OVERHEAD_BYTES: usize = 8;
/// Between two batches, no slice starts after this time. Cached slices take a small part of it.
const SLICING_QUANTUM: Duration = Duration::from_millis(20);

/// Receives the predictions, or `None` if inference failed.
type ReplyReceiver = oneshot::Receiver<Option<Predictions>>;

/// An accepted request.
pub(crate) struct Job {
    conversation: Conversation,
    /// The first turns, which earlier slices have cached.
    cached_turn_count: usize,
    reply_sender: oneshot::Sender<Option<Predictions>>,
    /// Counts the job towards the queue's length.
    permit: OwnedSemaphorePermit,
}

impl Job {
    pub(crate) fn new(
        conversation: Conversation,
        permit: OwnedSemaphorePermit,
    ) -> (Self, ReplyReceiver) {
        let (reply_sender, reply_receiver) = oneshot::channel();
        let job = Self {
            conversation,
            cached_turn_count: 0,
            reply_sender,
            permit,
        };
        (job, reply_receiver)
    }

    fn has_client(&self) -> bool {
        !self.reply_sender.is_closed()
    }

    /// The next turns to cache, or `None` if the remaining ones are short enough for a batch.
    fn find_next_slice(&self) -> Option<&[Turn]> {
        let (turns, mut byte_count) = (&self.conversation.turns[self.cached_turn_count..], 0);
        let turn_count = turns.iter().position(|turn| {
            byte_count += turn.speaker.len() + turn.text.len() + TURN_OVERHEAD_BYTES;
            byte_count > SLICE_BYTES
        })?;
        Some(&turns[..turn_count.max(1)])
    }

    fn send_reply(self, predictions: Option<Predictions>) {
        // The client may send its next request at once, and must find room in the queue.
        drop(self.permit);
        self.reply_sender.send(predictions).ok();
    }
}

pub(crate) struct Scheduler<'a> {
    model: &'a mut dyn Model,
    /// The jobs for the next batches, oldest first.
    ready_jobs: VecDeque<Job>,
    /// The jobs that have a slice left, in round-robin order.
    long_jobs: VecDeque<Job>,
    probe_count: usize,
}

impl<'a> Scheduler<'a> {
    /// Labels a first conversation, so that no request pays for lazy initialisation.
    pub(crate) fn warm_up(model: &'a mut dyn Model) -> Result<Self> {
        let mut scheduler = Self {
            model,
            ready_jobs: VecDeque::new(),
            long_jobs: VecDeque::new(),
            probe_count: 0,
        };
        let probe = scheduler.create_probe();
        // No user's text is involved yet, so a panic is left to print its message.
        scheduler.model.label_batch(&[&probe])?;
        Ok(scheduler)
    }

    /// Runs until every sender of `jobs` is dropped. Fails if the model no longer works.
    pub(crate) fn run(mut self, jobs: Receiver<Job>) -> Result<()> {
        loop {
            if self.ready_jobs.is_empty() && self.long_jobs.is_empty() {
                let Ok(job) = jobs.recv() else {
                    return Ok(());
                };
                self.enqueue_job(job);
            }
            jobs.try_iter().for_each(|job| self.enqueue_job(job));
            self.long_jobs.retain(Job::has_client);
            self.advance_long_jobs()?;

            jobs.try_iter().for_each(|job| self.enqueue_job(job));
            self.ready_jobs.retain(Job::has_client);
            let batch_size = self.ready_jobs.len().min(MAX_BATCH_SIZE);
            let batch = self.ready_jobs.drain(..batch_size).collect();
            self.label_jobs(batch)?;
        }
    }

    fn enqueue_job(&mut self, job: Job) {
        match job.find_next_slice() {
            Some(_) => self.long_jobs.push_back(job),
            None => self.ready_jobs.push_back(job),
        }
    }

    fn advance_long_jobs(&mut self) -> Result<()> {
        let deadline = Instant::now() + SLICING_QUANTUM;
        while let Some(job) = self.long_jobs.pop_front() {
            if self.model.caches_turns() {
                self.cache_slices(job, deadline)?;
            } else {
                self.label_jobs(vec![job])?;
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(())
    }

    /// Caches one slice of `job`, and more until `deadline`.
    fn cache_slices(&mut self, mut job: Job, deadline: Instant) -> Result<()> {
        while let Some(turns) = job.find_next_slice() {
            let slice = Conversation {
                turns: turns.to_vec(),
                ..Conversation::default()
            };
            if self.try_batch(&[&slice])?.is_none() {
                job.send_reply(None);
                return Ok(());
            }
            job.cached_turn_count += slice.turns.len();
            if Instant::now() >= deadline {
                break;
            }
        }
        self.enqueue_job(job);
        Ok(())
    }

    /// If the batch fails, each job is tried alone, so that only the one at fault fails.
    fn label_jobs(&mut self, mut jobs: Vec<Job>) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        let conversations = Vec::from_iter(jobs.iter().map(|job| &job.conversation));
        match self.try_batch(&conversations)? {
            Some(results) => {
                for (job, predictions) in jobs.into_iter().zip(results) {
                    job.send_reply(Some(predictions));
                }
            }
            None if jobs.len() == 1 => jobs.remove(0).send_reply(None),
            None => {
                for job in jobs {
                    self.label_jobs(vec![job])?;
                }
            }
        }
        Ok(())
    }

    /// `None` if the model fails on `conversations`, and an error if it then fails on a probe too.
    fn try_batch(&mut self, conversations: &[&Conversation]) -> Result<Option<Vec<Predictions>>> {
        match self.call_model(conversations) {
            Ok(results) => Ok(Some(results)),
            Err(error) => {
                let count = conversations.len();
                tracing::warn!("inference failed on a batch of size {count}: {error:#}");
                let probe = self.create_probe();
                (self.call_model(&[&probe]))
                    .context("the server stopped, since the model fails on every input")?;
                Ok(None)
            }
        }
    }

    fn call_model(&mut self, conversations: &[&Conversation]) -> Result<Vec<Predictions>> {
        erc_io::catch_panic(|| self.model.label_batch(conversations)).context(
            "the model panicked, and the panic's message is withheld since it may quote a request; \
             `erc predict` on the same conversation shows it",
        )?
    }

    /// A conversation whose text is not in the cache yet.
    fn create_probe(&mut self) -> Conversation {
        self.probe_count += 1;
        let text = format!("Where is my order {}?", self.probe_count);
        Conversation::from_messages([["", "", &text]], &RoleMap::default())
    }
}
