#!/usr/bin/env python3
"""Writes build/hot-functions.txt: the functions that ordinary runs of zero call.

    cargo rustc --profile dist --bin zero -- -C strip=none
    sudo scripts/order_functions.py target/dist/zero

It runs a copy of the binary that has a breakpoint at the start of every function, against a scripted model on loopback.
It needs x86-64 Linux, git and binutils. It needs root because zero lets no other process of its user trace it.
"""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

LIST = Path(__file__).resolve().parent.parent / "build" / "hot-functions.txt"
BREAKPOINT = 0xCC
TURNS = 20
# A name that many functions share is listed with its hash too, if the ones that never run take more than this.
MAX_COLD_BYTES = 1000

TRACEME, PEEKTEXT, PEEKUSER, POKETEXT, POKEUSER, CONT, SETOPTIONS = 0, 1, 3, 4, 6, 7, 0x4200
# Follow fork, vfork, clone and exec, and end the traced processes with this one.
TRACE_OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x100000
RIP_OFFSET = 128
WAIT_FOR_THREADS = 0x40000000

libc = ctypes.CDLL(None)
libc.ptrace.restype = ctypes.c_ulong
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_ulong, ctypes.c_ulong]


@dataclass(frozen=True)
class Function:
    name: str
    size: int
    first_byte: int


def plant_breakpoints(binary: Path, copy: Path) -> dict[int, Function]:
    """Writes the copy, and returns each function by its address."""
    image = bytearray(binary.read_bytes())
    headers = subprocess.check_output(["readelf", "--segments", "--wide", binary], text=True)
    [(offset, address)] = re.findall(r"LOAD +(\w+) (\w+) .* R E ", headers)
    shift = int(offset, 16) - int(address, 16)

    functions: dict[int, Function] = {}
    for line in subprocess.check_output(["nm", "--print-size", binary], text=True).splitlines():
        fields = line.split()
        # ring's assembly keeps tables among its code.
        if len(fields) != 4 or fields[2] not in "tT" or fields[3].startswith("ring_"):
            continue
        start = int(fields[0], 16)
        if start not in functions:
            functions[start] = Function(fields[3], int(fields[1], 16), image[start + shift])
            image[start + shift] = BREAKPOINT
    if not functions:
        sys.exit(f"{binary} has no symbols; build it with -C strip=none")
    copy.write_bytes(image)
    copy.chmod(0o755)
    return functions


def serve(calls: list[tuple[str, dict[str, str]]], has_list: bool) -> HTTPServer:
    """A model that makes these calls, one a turn, and then answers."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            """zero first asks for the list of models, which not every server has."""
            body = json.dumps({"data": [{"id": "scripted", "object": "model"}]})
            status = "200 OK" if has_list else "404 Not Found"
            self.wfile.write(f"HTTP/1.1 {status}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            delta: dict[str, object] = {"content": "All done."}
            if calls:
                name, arguments = calls.pop()
                function = {"name": name, "arguments": json.dumps(arguments)}
                delta = {"tool_calls": [{"index": 0, "id": f"call_{len(calls)}", "function": function}]}
            usage = {"prompt_tokens": 2000, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 1000}}
            events = [
                {"choices": [{"delta": delta}]},
                {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage},
            ]
            body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
            # Servers frame their replies in both ways.
            if len(calls) % 2:
                framed = f"content-length: {len(body)}\r\n\r\n{body}"
            else:
                framed = f"transfer-encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"
            self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n{framed}".encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class Tracer:
    """Notes the functions that zero and its supervisor call, and takes each breakpoint out when it is met."""

    def __init__(self, functions: dict[int, Function]) -> None:
        self.functions = functions
        self.in_zero: set[Function] = set()
        self.in_supervisor: set[Function] = set()

    def run(self, command: list[str], folder: Path, home: Path) -> None:
        child = subprocess.Popen(
            command,
            cwd=folder,
            env={"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: libc.ptrace(TRACEME, 0, 0, 0),
        )
        os.waitpid(child.pid, 0)
        libc.ptrace(SETOPTIONS, child.pid, 0, TRACE_OPTIONS)
        libc.ptrace(CONT, child.pid, 0, 0)
        while True:
            pid, status = os.waitpid(-1, WAIT_FOR_THREADS)
            if os.WIFSTOPPED(status):
                self.resume(pid, status)
            elif pid == child.pid:
                break
        if status != 0:
            sys.exit(f"zero has failed with the wait status {status}")

    def resume(self, pid: int, status: int) -> None:
        stop = os.WSTOPSIG(status)
        is_event = status >> 16 != 0
        if stop == signal.SIGTRAP and not is_event:
            self.take_breakpoint(pid)
        passed_on = 0 if stop in (signal.SIGTRAP, signal.SIGSTOP) else stop
        libc.ptrace(CONT, pid, 0, passed_on)

    def take_breakpoint(self, pid: int) -> None:
        address = libc.ptrace(PEEKUSER, pid, RIP_OFFSET, 0) - 1
        with open(f"/proc/{pid}/maps") as maps:
            base = int(maps.readline().partition("-")[0] or "0", 16)
        function = self.functions.get(address - base)
        # The process was killed while it stood still.
        if function is None:
            return
        word = libc.ptrace(PEEKTEXT, pid, address, 0)
        libc.ptrace(POKETEXT, pid, address, word & ~0xFF | function.first_byte)
        libc.ptrace(POKEUSER, pid, RIP_OFFSET, address)
        if b"__supervise" in Path(f"/proc/{pid}/cmdline").read_bytes():
            self.in_supervisor.add(function)
        else:
            self.in_zero.add(function)


def make_project(folder: Path) -> None:
    (folder / "src").mkdir(parents=True)
    (folder / "AGENTS.md").write_text("# Rules\n\nRun the tests before you finish.\n")
    for number in range(2 * TURNS):
        (folder / f"src/{number}.txt").write_text(f"Line {number}.\n" * 10)
    for words in ("init -q", "add .", "-c user.name=zero -c user.email=zero@localhost commit -qm start"):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)


def pattern_of(name: str) -> str:
    """Without the hash, which changes with the compiler, the profile and the dependencies."""
    return re.sub(r"(17h)[0-9a-f]{16}E.*$|\.\d+$", lambda found: f"{found[1] or ''}*", name)


def write_list(tracer: Tracer) -> None:
    hot = tracer.in_zero | tracer.in_supervisor
    cold_bytes: Counter[str] = Counter()
    for function in tracer.functions.values():
        if function not in hot:
            cold_bytes[pattern_of(function.name)] += function.size

    paragraphs = ["# Written by scripts/order_functions.py, and read by build/layout.rs."]
    fallbacks: set[str] = set()
    for title, group in (("The supervisor", tracer.in_supervisor), ("zero itself", hot - tracer.in_supervisor)):
        names: set[str] = set()
        for function in group:
            pattern = pattern_of(function.name)
            if cold_bytes[pattern] > MAX_COLD_BYTES:
                names.add(function.name)
                fallbacks.add(pattern)
            else:
                names.add(pattern)
        paragraphs.append("\n".join([f"# {title}", *sorted(names)]))
    paragraphs.append("\n".join(["# For a build in which the hashes above are others", *sorted(fallbacks)]))
    LIST.write_text("\n\n".join(paragraphs) + "\n")
    print(f"{len(hot):,} of {len(tracer.functions):,} functions, {sum(function.size for function in hot):,} bytes")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    # Not in /tmp, which the sandbox treats apart.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        binary = Path(scratch, "zero")
        project = Path(scratch, "project")
        home = Path(scratch, "home")
        tracer = Tracer(plant_breakpoints(Path(sys.argv[1]), binary))
        make_project(project)
        home.mkdir()
        reads = [("read_file", {"path": f"src/{number}.txt"}) for number in range(TURNS)]
        commands = [("bash", {"command": f"cat src/{number}.txt"}) for number in range(TURNS)]
        # The later runs find the first one's sessions and undo data.
        for calls, has_list in ((reads, True), (commands, False), (commands, True)):
            address = f"http://127.0.0.1:{serve(list(calls), has_list).server_port}/v1"
            flags = ["--provider", "openai-compatible", "--model", "scripted", "--base-url", address, "--mode", "auto"]
            tracer.run([str(binary), "run", *flags, "Look around."], project, home)
        write_list(tracer)


if __name__ == "__main__":
    main()
