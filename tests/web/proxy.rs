//! The application proxy, in front of web servers that the tests run on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;

use hadoop_proto::methods;
use hadoop_proto::yarn::*;
use ryarn_peers::http::{Answer, Http};
use ryarn_peers::pretend::{Master, User, registration};
use ryarn_rig::{ResourceManager, STEP_DEADLINE, wait_for};

/// An application whose AM's web server is a socket of the test.
struct Am {
    master: Master,
    listener: TcpListener,
    /// `/proxy/APPLICATION`.
    base: String,
    web: SocketAddr,
}

/// A request that has reached the AM.
struct Asked {
    head: String,
    stream: BufReader<TcpStream>,
}

impl Am {
    /// `HOST` in `url` stands for the address of its web server.
    fn register(rm: &ResourceManager, url: &str) -> Self {
        let (addresses, listener) = (rm.addresses(), TcpListener::bind("127.0.0.1:0").unwrap());
        listener.set_nonblocking(true).unwrap();
        let user = User::connect(addresses);
        let master = Master::connect(addresses, &user, &user.new_application());
        let base = format!("/proxy/{}", master.application);
        let url = url.replace("HOST", &listener.local_addr().unwrap().to_string());
        let tracking_url = Some(url.replace("PROXY", &format!("{}{base}", addresses.web)));
        let request = RegisterApplicationMasterRequestProto { tracking_url, ..registration() };
        master.rpc.call::<methods::RegisterApplicationMaster>(&request).unwrap();
        Self { master, listener, base, web: addresses.web }
    }

    fn get(&self, path: &str) -> Answer {
        Http::new(self.web).get(&format!("{}{path}", self.base))
    }

    /// Sends a request, and leaves its reply unread.
    fn begin_get(&self, path: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.web).unwrap();
        stream.set_read_timeout(Some(STEP_DEADLINE)).unwrap();
        write!(stream, "GET {}{path} HTTP/1.1\r\nHost: rm\r\n\r\n", self.base).unwrap();
        stream
    }

    fn accept(&self) -> Asked {
        let accept = || self.listener.accept().map_err(|error| error.to_string());
        let (stream, _) = wait_for("a request to the AM", accept);
        stream.set_read_timeout(Some(STEP_DEADLINE)).unwrap();
        let mut stream = BufReader::new(stream);
        Asked { head: read_until(&mut stream, "\r\n\r\n"), stream }
    }

    /// What `visit` gets while the AM gives these replies in turn, and what the AM was asked.
    fn answering(
        &self,
        replies: &[&str],
        visit: impl FnOnce() -> Answer + Send,
    ) -> (Answer, Vec<Asked>) {
        thread::scope(|scope| {
            let visitor = scope.spawn(visit);
            let asked = replies.iter().map(|reply| self.accept().say(reply)).collect();
            (visitor.join().unwrap(), asked)
        })
    }
}

impl Asked {
    fn say(mut self, text: &str) -> Self {
        self.stream.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }
}

fn read_until(stream: &mut impl BufRead, end: &str) -> String {
    let mut text = String::new();
    while !text.ends_with(end) {
        assert_ne!(stream.read_line(&mut text).unwrap(), 0, "it ended after {text:?}");
    }
    text
}

fn redirect(location: &str) -> String {
    format!("HTTP/1.1 302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n")
}

const TEAPOT: &str = "HTTP/1.1 418 Tea\r\nX-Own: 1\r\nContent-Length: 3\r\n\r\ntea";
const IN_CHUNKS: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n";

#[test]
fn a_request_reaches_the_am_with_the_user_and_nothing_private() {
    let rm = crate::start("proxy", |_| ());
    let (am, http) = (Am::register(&rm, "HOST/ui"), Http::new(rm.addresses().web));
    let path = format!("{}/a%2Fb/?x=1&user.name=a%3Bb", am.base);
    let headers = [("Accept", "text/html"), ("Cookie", "session=1"), ("Authorization", "Basic x")];
    let (answer, asked) = am.answering(&[TEAPOT], || http.call("GET", &path, &headers, ""));
    assert_eq!((answer.status, answer.header("X-Own"), &*answer.body), (418, "1", "tea"));
    assert_eq!(answer.header("X-Frame-Options"), "");
    let head = &asked[0].head;
    assert!(head.starts_with("GET /ui/a%2Fb/?x=1&user.name=a%3Bb HTTP/1.1\r\n"), "{head}");
    assert!(head.contains("Cookie: proxy-user=a%3Bb\r\n") && head.contains("text/html"), "{head}");
    assert!(!head.contains("session") && !head.contains("Basic"), "{head}");

    let greedy = "HTTP/1.1 200 OK\r\nSet-Cookie: hadoop.auth=x\r\nSet-Cookie: own=1\r\n\
                  Service-Worker-Allowed: /\r\nContent-Length: 0\r\n\r\n";
    let (answer, asked) = am.answering(&[greedy], || am.get("/?a=1&%44elegation=&b=2"));
    assert!(asked[0].head.starts_with("GET /ui?a=1&b=2 "), "{}", asked[0].head);
    assert_eq!(Vec::from_iter(answer.headers.get_all("Set-Cookie")), ["own=1"]);
    assert_eq!(answer.header("Service-Worker-Allowed"), "");

    let path = am.base.replace("/proxy", "/proxy/redirect");
    let (_, mut asked) = thread::scope(|scope| {
        let visitor = scope.spawn(|| http.call("PUT", &path, &[], "one\ntwo\n"));
        let mut asked = am.accept();
        assert_eq!(read_until(&mut asked.stream, "two\n"), "one\ntwo\n");
        let asked = asked.say(TEAPOT);
        (visitor.join().unwrap().expect(418), asked)
    });
    assert!(asked.head.starts_with("PUT /ui ") && asked.head.contains("proxy-user=dr.who"));
    assert_eq!(asked.stream.read(&mut [0]).unwrap(), 0, "the connection is closed");
    http.call("POST", &am.base, &[], "").expect(405);
    am.get("/%2e%2e/x").expect(400);
}

#[test]
fn only_redirects_to_the_registered_address_are_followed() {
    let rm = crate::start("proxy-redirects", |_| ());
    let [am, other] = [(); 2].map(|()| Am::register(&rm, "http://HOST/"));
    let own = redirect(&format!("http://{}/jobs/", am.listener.local_addr().unwrap()));
    let (answer, asked) = am.answering(&[&own, &redirect("all"), TEAPOT], || am.get("/"));
    assert_eq!(answer.body, "tea");
    assert!(asked[2].head.starts_with("GET /jobs/all "), "{}", asked[2].head);

    let elsewhere = format!("http://{}/", other.listener.local_addr().unwrap());
    let (answer, _) = am.answering(&[&redirect(&elsewhere)], || am.get("/"));
    assert_eq!(answer.expect(302).header("Location"), elsewhere);
    assert!(other.listener.accept().is_err());

    let (answer, _) = am.answering(&[&*own; 11], || am.get("/"));
    assert!(answer.expect(502).body.contains("more than 10 times"));
    let id = am.master.application;
    let distrust = redirect(&format!("http://{}/proxy/redirect/{id}/", am.web));
    let (answer, _) = am.answering(&[&distrust], || am.get("/"));
    assert_eq!(answer.expect(302).header("Location"), format!("/cluster/failure/{id}"));
}

#[test]
fn an_application_without_a_usable_server_gets_a_redirect_or_the_cause() {
    let rm = crate::start("proxy-none", |_| ());
    for url in ["", "N/A"] {
        let am = Am::register(&rm, url);
        let page = format!("/cluster/app/{}", am.master.application);
        assert_eq!(am.get("/").expect(302).header("Location"), page);
    }
    for (url, status, cause) in
        [("file:///x", 502, "not an HTTP"), ("https://HOST", 502, "HTTPS"), ("PROXY", 508, "back")]
    {
        assert!(Am::register(&rm, url).get("").expect(status).body.contains(cause), "{url}");
    }
    let am = Am::register(&rm, "HOST");
    assert_eq!(am.answering(&["no HTTP\r\n\r\n"], || am.get("/")).0.status, 502);
    let tracking_url = Some("history.invalid:19888/job/1".into());
    let request = FinishApplicationMasterRequestProto { tracking_url, ..Default::default() };
    am.master.rpc.call::<methods::FinishApplicationMaster>(&request).unwrap();
    let ended = am.get("/tasks?a=b").expect(302);
    assert_eq!(ended.header("Location"), "http://history.invalid:19888/job/1/tasks?a=b");
    for path in ["/proxy/application_1_0001/", "/proxy/nonsense", "/proxy/"] {
        Http::new(am.web).get(path).expect(404);
    }
}

#[test]
fn a_reply_is_passed_on_as_it_comes() {
    let rm = crate::start("proxy-stream", |_| ());
    let am = Am::register(&rm, "HOST");
    let mut visitor = BufReader::new(am.begin_get("/"));
    let asked = am.accept().say(IN_CHUNKS);
    read_until(&mut visitor, "first\n");
    let _open = asked.say("5\r\nlast\n\r\n0\r\n\r\n");
    assert!(read_until(&mut visitor, "0\r\n\r\n").contains("last\n"));
}

#[test]
fn a_silent_am_is_given_up() {
    let rm = crate::start("proxy-timeout", |setup| {
        setup.conf.yarn.set("yarn.resourcemanager.proxy.connection.timeout", 1500);
    });
    let am = Am::register(&rm, "HOST");
    let mut visitor = am.begin_get("/");
    let _stalled = am.accept().say(IN_CHUNKS);
    assert!(am.get("/").expect(504).body.contains("no answer in 1500 ms"));
    let mut text = String::new();
    visitor.read_to_string(&mut text).unwrap();
    assert!(!text.ends_with("0\r\n\r\n"), "half a reply passes for a whole one: {text}");
}

#[test]
fn rest_and_other_ams_answer_while_250_requests_wait_for_one_that_never_does() {
    let rm = crate::start("proxy-stuck", |setup| {
        setup.conf.yarn.set("yarn.resourcemanager.proxy.timeout.enabled", false);
    });
    let [stuck, other] = [(); 2].map(|()| Am::register(&rm, "HOST"));
    let open = |count: usize| -> Vec<_> {
        // In rounds that fit the listener's backlog.
        let round = |size| {
            let visitors: Vec<_> = (0..size).map(|_| stuck.begin_get("/")).collect();
            visitors.into_iter().map(|visitor| (visitor, stuck.accept()))
        };
        (0..count).step_by(50).flat_map(|done| round(50.min(count - done))).collect()
    };
    let waiting = open(250);

    let user = Http::rest(stuck.web).get("/userinfo").expect(200);
    assert!(user.body.contains("dr.who"));
    assert_eq!(other.answering(&[TEAPOT], || other.get("/")).0.body, "tea");
    for mut stream in waiting.iter().flat_map(|(visitor, am)| [visitor, am.stream.get_ref()]) {
        stream.set_nonblocking(true).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }

    let last = open(6);
    assert!(stuck.get("/").expect(503).body.contains("256 requests"));
    // A visitor who gives up frees the connection to the AM, and the place.
    let mut abandoned: Vec<_> = last.into_iter().map(|(_, asked)| asked.stream).collect();
    assert!(abandoned.iter_mut().all(|stream| stream.read(&mut [0]).unwrap() == 0));
    assert_eq!(stuck.answering(&[TEAPOT], || stuck.get("/")).0.body, "tea");
}

#[test]
fn with_a_proxy_elsewhere_there_is_none_here() {
    let rm = crate::start("proxy-elsewhere", |setup| {
        setup.conf.yarn.set("yarn.web-proxy.address", "proxy.invalid:9099");
    });
    let am = Am::register(&rm, "HOST");
    am.get("/").expect(404);
    assert!(am.listener.accept().is_err());
}
