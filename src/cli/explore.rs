//! `disproof explore`: stateright's Explorer on one obligation, served on loopback.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;
use std::{env, io, thread};

use super::flags::{BoundFlags, ModelArg};
use super::{Exit, Failure, console};
use crate::check::Options;
use crate::conseqa::decide::{explorable, explorer};
use crate::output::style::plain;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArg,
    /// The obligation or hazard to explore: its id, or text that only its id contains
    #[arg(long, value_name = "ID")]
    only: String,
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 3000)]
    port: u16,
    #[command(flatten)]
    bounds: BoundFlags,
    /// Also take the steps that rest on unspecified facts
    #[arg(long, help_heading = "Bounds")]
    assume_worst: bool,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let id = &args.only;
    let options =
        Options { bounds: args.bounds.bounds(), assume_worst: args.assume_worst, ..Options::default() };
    let model = args.model.load_conseqa("explore", &options)?;
    let system = explorable(&model, id, &options)?;
    let claim = format!("{id}, within {}", options.bounds.flags());
    let address = free_address(args.port).map_err(|error| {
        Failure::Usage(format!("port {} cannot be used: {error}\nchoose another with --port", args.port))
    })?;
    enter_empty_folder().map_err(|error| Failure::Usage(format!("cannot change folder: {error}")))?;
    let server = thread::spawn(move || explorer::serve(system, claim, address));
    while !server.is_finished() && TcpStream::connect(address).is_err() {
        thread::sleep(Duration::from_millis(10));
    }
    console::print(&format!("Exploring {} at http://{address}/ until Ctrl-C\n", plain(id)));
    let _ = server.join();
    Err(Failure::Internal("the Explorer's server stopped".into()))
}

/// The Explorer panics on a port that is taken, and does not tell which one it got for 0.
fn free_address(port: u16) -> io::Result<SocketAddr> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr()
}

/// The Explorer would serve a project's `./ui/app.js` in place of its own. A removed folder has no files.
fn enter_empty_folder() -> io::Result<()> {
    env::set_current_dir(tempfile::tempdir()?.path())
}
