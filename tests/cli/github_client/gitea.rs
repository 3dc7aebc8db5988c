//! A real server with GitHub's comment API and git over HTTP: Gitea, on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Project, finish, results, wait_until};

struct Gitea {
    process: Child,
    origin: String,
    token: String,
    home: Project,
}

impl Gitea {
    fn start() -> Self {
        let home = Project::without_git();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let port = address.port();
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\n\
             LOCAL_ROOT_URL = http://{address}/\nOFFLINE_MODE = true\nDISABLE_SSH = true\n\
             [cron.update_checker]\nENABLED = false\n[picture]\nDISABLE_GRAVATAR = true\n[mirror]\nENABLED = false\n"
        );
        home.write("custom/conf/app.ini", settings);
        let gitea = |line: &str| {
            let mut command = home.program(env::var("GITEA").unwrap());
            command.env("GITEA_WORK_DIR", &home.root).args(line.split(' '));
            command
        };
        finish(&mut gitea("migrate")).exits(0);
        finish(&mut gitea("admin user create --username acme --email a@example.invalid --random-password --must-change-password=false")).exits(0);
        let issued = finish(&mut gitea("admin user generate-access-token --username acme --scopes all --raw")).exits(0);
        let process = gitea("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let token = issued.stdout.lines().last().unwrap().to_owned();
        let server = Self { process, origin: format!("http://{address}"), token, home };
        wait_until("Gitea listens", || TcpStream::connect(address).is_ok());
        server
    }

    fn api(&self, path: &str, body: Option<Value>) -> Value {
        let mut curl = self.home.program("curl");
        curl.args([
            "--silent",
            "--fail-with-body",
            "--oauth2-bearer",
            &self.token,
            &format!("{}/api/v1/{path}", self.origin),
        ]);
        curl.args(body.iter().flat_map(|body| ["--json".into(), body.to_string()]));
        finish(&mut curl).exits(0).json()
    }

    /// Credentials as actions/checkout leaves them: a header, in a file outside the repository.
    fn authorise(&self, project: &Project) {
        let encode = format!("printf x-access-token:{} | base64", self.token);
        let basic = finish(project.program("sh").args(["-c", &encode])).exits(0).stdout.replace('\n', "");
        let file = project.outside("credentials.config");
        fs::write(&file, format!("[http \"{}/\"]\nextraheader = AUTHORIZATION: basic {basic}\n", self.origin)).unwrap();
        project.git(&[
            "config",
            &format!("includeIf.gitdir:{}.path", project.path(".git").display()),
            file.to_str().unwrap(),
        ]);
        project.git(&["remote", "add", "origin", &format!("{}/acme/engine", self.origin)]);
    }

    fn checkout(&self, branch: &str) -> Project {
        let project = Project::without_git();
        project.git(&["init", "-q"]);
        self.authorise(&project);
        project.git(&["fetch", "-q", "--depth=1", "origin", branch]);
        project.git(&["checkout", "-q", "--detach", "FETCH_HEAD"]);
        project
    }

    fn connect<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("GITHUB_API_URL", format!("{}/api/v1", self.origin));
        command.env("GITHUB_REPOSITORY", "acme/engine").env("GITHUB_TOKEN", &self.token)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn measure(project: &Project, day: i64, seconds: f64) {
    let mut measured = results("box", day, &[("decode", seconds)]);
    measured["commit"] = json!(project.git(&["rev-parse", "HEAD"]));
    project.write("now.json", measured.to_string());
}

#[test]
#[ignore = "needs curl, and Gitea's program in GITEA"]
fn nightlies_are_pushed_over_http_and_a_pull_request_keeps_one_comment() {
    let gitea = Gitea::start();
    gitea.api("user/repos", Some(json!({"name": "engine", "private": true})));
    let author = Project::new();
    gitea.authorise(&author);
    author.git(&["push", "-q", "origin", "main"]);
    author.write("change.txt", "slower");
    author.commit("Decode with care");
    author.git(&["push", "-q", "origin", "HEAD:refs/heads/topic"]);
    // Gitea takes pushes in from a queue, and until then has no pull requests to offer.
    wait_until("Gitea knows both branches", || {
        gitea.api("repos/acme/engine", None)["empty"] == false
            && gitea.api("repos/acme/engine/branches", None).as_array().is_some_and(|branches| branches.len() == 2)
    });
    gitea.api("repos/acme/engine/pulls", Some(json!({"title": "Decode with care", "head": "topic", "base": "main"})));

    for day in 0..3 {
        let nightly = gitea.checkout("main");
        measure(&nightly, day, 1.0);
        nightly.gate("record now.json --push").exits(0).never_says(&gitea.token);
    }
    let job = gitea.checkout("topic");
    for (seconds, code, done) in [(1.0, 0, "posted a comment"), (2.0, 1, "replaced"), (3.0, 1, "updated")] {
        measure(&job, 3, seconds);
        finish(gitea.connect(&mut job.command("report now.json --pr 1"))).exits(code).says(done);
        assert_eq!(gitea.api("repos/acme/engine/issues/1/comments", None).as_array().unwrap().len(), 1);
    }
    let comment = gitea.api("repos/acme/engine/issues/1/comments", None)[0]["body"].to_string();
    assert!(comment.contains("decode") && comment.contains("+200"), "{comment}");
}
