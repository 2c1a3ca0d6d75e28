//! The web UI. `tests/browser` has what is checked in Chromium; this sets its scenes.

mod access;
mod demo;
mod plan;
mod scale;
mod scene;

use std::process::Command;

use ryarn_rig::{JOB_DEADLINE, Sandbox, python_packages};
use serde_json::{Value, json};

const PLAYWRIGHT: [&str; 4] =
    ["playwright==1.64.0", "greenlet==3.5.6", "pyee==13.0.1", "typing_extensions==4.15.0"];

#[test]
fn the_pages_work_in_a_browser() {
    let (_small, mut scene) = scene::small_cluster();
    let crowd = scene::crowd();
    scene["crowd"] = json!(format!("http://{}", crowd.addresses().web));
    run_in_browser("test_pages", &scene);
}

#[test]
fn the_plan_works_in_a_browser() {
    let (_manager, scene) = plan::promising_cluster();
    run_in_browser("test_plan", &scene);
}

/// Runs a module of `tests/browser` on a scene.
fn run_in_browser(module: &str, scene: &Value) {
    let sandbox = Sandbox::new(module);
    let mut python = Command::new("python3");
    python.args(["-B", "-m", "unittest", "discover", "-v", "-p", &format!("{module}.py"), "-s"]);
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser"));
    python.env("PYTHONPATH", python_packages("playwright", &PLAYWRIGHT));
    python.env("SCENE", scene.to_string()).env("TMPDIR", sandbox.dir("tmp"));
    let outcome = sandbox.spawn("browser", &mut python).wait(JOB_DEADLINE);
    assert!(outcome.status.success(), "{}", outcome.stderr);
}
