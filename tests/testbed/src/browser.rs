//! Headless Chromium, on local files.

use std::{env, fs};

use crate::{create_command_with_timeout, is_root};

/// Disables Chromium's background network access.
const FLAGS: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/// Loads a page, runs `script` as the body of a function, and returns its result as JSON. Anything that the page
/// writes to the console, such as an error or a blocked fetch, fails the test. `$CHROMIUM` names another browser.
#[track_caller]
pub fn evaluate_script(page: &str, script: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("page.html");
    let injected_script =
        format!("<script>document.body.textContent = JSON.stringify((() => {{ {script} }})());</script>");
    fs::write(&file, page.replacen("</body>", &format!("{injected_script}</body>"), 1)).unwrap();
    let mut command = create_command_with_timeout(env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into()));
    command.args(FLAGS);
    if is_root() {
        command.arg("--no-sandbox");
    }
    command.args(["--enable-logging=stderr", "--window-size=1200,900", "--dump-dom"]);
    command.arg(format!("--user-data-dir={}", directory.path().join("profile").display()));
    let output = command.arg(format!("file://{}", file.display())).output().unwrap();
    let [dom, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success() && !log.contains(":CONSOLE"), "Chromium log: {log}");
    let body = dom.split_once("<body>").and_then(|(_, rest)| rest.rsplit_once("</body>")).expect("the page has a body");
    body.0.replace("&lt;", "<").replace("&gt;", ">").replace("&nbsp;", "\u{a0}").replace("&amp;", "&")
}
