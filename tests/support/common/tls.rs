//! An HTTPS server on loopback, with a self-signed certificate.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::Scene;

const SERVE: &str = "import http.server, ssl
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('cert.pem', 'key.pem')
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()";

/// Serves the scene's folder until it is dropped.
pub struct TlsServer {
    pub url: String,
    pub certificate: PathBuf,
    process: Child,
}

impl TlsServer {
    pub fn start(scene: &Scene) -> Self {
        scene.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 \
            -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem");
        let mut process =
            scene.command("python3").args(["-c", SERVE]).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url: format!("https://127.0.0.1:{port}"), certificate: scene.path("cert.pem"), process }
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
