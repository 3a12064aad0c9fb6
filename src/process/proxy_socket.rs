//! Passing the proxy's listening socket from a supervisor to zero.
//!
//! A socket stays in the network namespace that made it. So zero can accept connections from a
//! sandbox that has no route to anywhere.

use std::{
    io,
    net::TcpListener,
    os::{fd::AsFd, unix::net::UnixStream},
};

use super::passing;

/// Takes the listener, so that no command can inherit it.
pub fn send(socket: &UnixStream, listener: TcpListener) -> io::Result<()> {
    passing::send(socket, &[listener.as_fd()])
}

pub fn receive(socket: &UnixStream) -> io::Result<TcpListener> {
    let descriptor = passing::receive(socket)?.pop();
    Ok(descriptor.ok_or(io::ErrorKind::InvalidData)?.into())
}
