//! Sending open file descriptors over a Unix socket.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::{
    cmsg_space,
    io::{FdFlags, fcntl_setfd, retry_on_intr},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
};

/// The most that one message carries, which is what `Descriptors` needs.
const MAX_COUNT: usize = 5;

/// Sends the descriptors in one system call, so they arrive whole or not at all.
pub fn send(socket: impl AsFd, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(MAX_COUNT))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if !ancillary.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // Descriptors can only travel with at least one byte of data.
    let data = [IoSlice::new(&[0])];
    retry_on_intr(|| sendmsg(&socket, &data, &mut ancillary, SendFlags::empty()))?;
    Ok(())
}

/// The descriptors of the next message. There are none once the other end has closed.
pub fn receive(socket: impl AsFd) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(MAX_COUNT))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    retry_on_intr(|| recvmsg(&socket, &mut data, &mut ancillary, RecvFlags::empty()))?;
    let Some(RecvAncillaryMessage::ScmRights(received)) = ancillary.drain().next() else {
        return Ok(Vec::new());
    };
    let descriptors: Vec<OwnedFd> = received.collect();
    // A program must inherit only the copies that become its streams.
    for descriptor in &descriptors {
        fcntl_setfd(descriptor, FdFlags::CLOEXEC)?;
    }
    Ok(descriptors)
}
