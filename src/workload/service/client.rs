//! The built-in client, a process of its own: it streams completions, and prints when each one's tokens came.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Client, RequestBuilder, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::manifest::{Arrivals, Load};
use crate::results::digest;
use crate::system::http;

/// Lower ids are often control tokens.
const FIRST_TOKEN: u32 = 10;
/// Every real model has as many. llama.cpp says if one has fewer.
const USUAL_VOCABULARY: u32 = 30_000;
const LONGEST_EVENT: usize = 16 << 20;
const QUOTED: usize = 300;

#[derive(Serialize, Deserialize)]
pub struct Served {
    pub seconds: f64,
    /// In the order of their prompts.
    pub answers: Vec<Answer>,
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// Seconds from when the request was due to its first token, and to its last.
    pub first: f64,
    pub last: f64,
    pub tokens: u64,
    /// A digest.
    pub text: String,
}

pub fn send(load: &str) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(send_all(serde_json::from_str(load)?))?;
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&served)?)?)
}

async fn send_all(load: Load) -> Result<Served> {
    // A server may close a connection as it is used again, which would lose a request.
    let client = http::client(false).no_proxy().pool_max_idle_per_host(0).build()?;
    let mut random = fastrand::Rng::with_seed(load.seed);
    let bodies = Arc::new(bodies(&client, &load, &mut random).await?);
    let post = |client: &Client, url: &str, body: &String| {
        client.post(format!("{url}/v1/completions")).header("content-type", "application/json").body(body.clone())
    };
    let (mut tasks, began) = (JoinSet::new(), Instant::now());
    match load.arrivals {
        Arrivals::Users(users) => {
            let next = Arc::new(AtomicUsize::new(0));
            for _ in 0..users {
                let (client, url, bodies, next) = (client.clone(), load.url.clone(), bodies.clone(), next.clone());
                tasks.spawn(async move {
                    let mut answers = Vec::new();
                    while let Some(at) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < bodies.len()) {
                        answers.push((at, stream(post(&client, &url, &bodies[at]), Instant::now()).await?));
                    }
                    anyhow::Ok(answers)
                });
            }
        }
        Arrivals::Rate(rate) => {
            let mut due = began;
            for (at, body) in bodies.iter().enumerate() {
                // The runtime's own timer is up to a millisecond late.
                tokio::task::spawn_blocking(move || thread::sleep(due.saturating_duration_since(Instant::now())))
                    .await?;
                let request = post(&client, &load.url, body);
                tasks.spawn(async move { Ok(vec![(at, stream(request, due).await?)]) });
                due += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / rate);
            }
        }
    }
    let mut answers = Vec::new();
    while let Some(done) = tasks.join_next().await {
        answers.extend(done?.context("a request was lost")?);
    }
    answers.sort_by_key(|(at, _)| *at);
    Ok(Served { seconds: began.elapsed().as_secs_f64(), answers: answers.into_iter().map(|(_, it)| it).collect() })
}

/// Prompts are random ids, so that their length is exact and no cache has their start.
async fn bodies(client: &Client, load: &Load, random: &mut fastrand::Rng) -> Result<Vec<String>> {
    let listed = async {
        anyhow::Ok(serde_json::from_slice::<Value>(
            &ask(client.get(format!("{}/v1/models", load.url))).await?.bytes().await?,
        )?)
    };
    let listed = listed.await.unwrap_or_default()["data"][0].clone();
    let model = load.model.as_deref().or(listed["id"].as_str()).unwrap_or("default");
    let vocabulary =
        listed["meta"]["n_vocab"].as_u64().map_or(USUAL_VOCABULARY, |it| it.min(USUAL_VOCABULARY.into()) as u32);
    ensure!(vocabulary > FIRST_TOKEN, "the model has only {vocabulary} tokens");
    let body = |_| {
        let prompt = Vec::from_iter((0..load.input_tokens).map(|_| random.u32(FIRST_TOKEN..vocabulary)));
        let body = json!({
            "model": model, "prompt": prompt, "max_tokens": load.output_tokens, "ignore_eos": true, "temperature": 0,
            "stream": true, "stream_options": {"include_usage": true},
        });
        body.to_string()
    };
    Ok((0..load.requests).map(body).collect())
}

async fn ask(request: RequestBuilder) -> Result<Response> {
    let request = std::env::var("OPENAI_API_KEY").into_iter().fold(request, RequestBuilder::bearer_auth);
    let response = request.send().await?;
    let (status, url) = (response.status(), response.url().clone());
    ensure!(status.is_success(), "{url} answered {status}: {}", quoted(&response.text().await.unwrap_or_default()));
    Ok(response)
}

/// Its times count from when it was `due`, so that a client which is held up hides no wait.
async fn stream(request: RequestBuilder, due: Instant) -> Result<Answer> {
    let mut response = ask(request).await?;
    let (mut unread, mut text, mut times) = (Vec::new(), String::new(), Vec::new());
    let (mut tokens, mut has_ended) = (None, false);
    while let Some(chunk) = response.chunk().await? {
        let seconds = due.elapsed().as_secs_f64();
        unread.extend(chunk);
        ensure!(unread.len() <= LONGEST_EVENT, "an event is longer than {LONGEST_EVENT} bytes");
        let whole = unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        for line in String::from_utf8_lossy(unread.drain(..whole).as_slice()).lines() {
            let Some(data) = line.strip_prefix("data:").map(str::trim) else { continue };
            if data == "[DONE]" {
                has_ended = true;
                continue;
            }
            let event: Value = serde_json::from_str(data).with_context(|| format!("`{}` is no JSON", quoted(data)))?;
            ensure!(event["error"].is_null(), "the server says {}", quoted(&event["error"].to_string()));
            let (piece, is_last) =
                (event["choices"][0]["text"].as_str(), !event["choices"][0]["finish_reason"].is_null());
            // A token that is half of a letter has no text, and neither has the event that only ends the answer.
            if let Some(piece) = piece.filter(|piece| !piece.is_empty() || !is_last || times.is_empty()) {
                text += piece;
                times.push(seconds);
            }
            (tokens, has_ended) = (event["usage"]["completion_tokens"].as_u64().or(tokens), has_ended || is_last);
        }
    }
    let (Some(&first), Some(&last)) = (times.first(), times.last()) else { bail!("the answer has no streamed token") };
    ensure!(has_ended, "the answer broke off after {} tokens", times.len());
    Ok(Answer { first, last, tokens: tokens.unwrap_or(times.len() as u64), text: digest(text) })
}

fn quoted(text: &str) -> String {
    crate::system::secrets::redact_message(text).chars().take(QUOTED).collect()
}
