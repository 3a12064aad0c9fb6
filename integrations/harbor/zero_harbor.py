"""zero as an agent of Harbor 0.26: `-a zero_harbor:Zero`. docs/harbor.md is its manual."""

import base64
import hashlib
import json
import shlex
from pathlib import Path
from typing import Any

from harbor.agents.agent_auth_resolution import ModelConnectionSpec, ProviderAccess
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage
from pydantic import Field

Json = dict[str, Any]

BINARY = "/installed-agent/zero"
INSTRUCTION = "/installed-agent/instruction.md"

# The files in the agent's logs. An exported task's check reads the answer.
EVENTS = "zero.jsonl"
STDERR = "zero.stderr"
PID = "zero.pid"
ANSWER = "answer.txt"
TRAJECTORY = "trajectory.json"

# A failed `--verify`, a limit or a loop is the model's doing, so the verifier judges the work.
EXIT_FAILED_CHECK = 1
EXIT_INCOMPLETE = 4

CLOSING_TIMEOUT_SECONDS = 60

# Harbor's names for providers that zero calls something else.
RENAMED_PROVIDERS = {
    "amazon-bedrock": "bedrock",
    "dashscope": "qwen",
    "fireworks_ai": "fireworks",
    "hosted_vllm": "openai-compatible",
    "kimi": "moonshot",
    "lm_studio": "lmstudio",
    "ollama_chat": "ollama",
    "openai-responses": "openai",
    "vertex_ai": "vertex",
}

IMAGE_SUFFIXES = {"image/gif": "gif", "image/jpeg": "jpg", "image/png": "png", "image/webp": "webp"}


class ZeroOptions(InstalledAgentOptions):
    binary: str | None = Field(default=None, description="A zero binary on this machine that runs in the container.")
    flags: str = Field(default="", description="More flags for `zero run`, split as a shell would.")


class Zero(BaseInstalledAgent):
    """Uploads a zero binary, and runs it once on the task's instruction.

    The instruction travels as a file and the key in the environment, so neither is ever part of a command.
    """

    capabilities = AgentCapabilities(atif=True, base_url=True, reasoning_effort=True)
    options_model = ZeroOptions
    options: ZeroOptions
    MODEL_CONNECTION = ModelConnectionSpec(
        agent_provider_access=ProviderAccess(["ZERO_API_KEY"], base_url_candidate_names=["ZERO_BASE_URL"])
    )

    @staticmethod
    def name() -> str:
        return "zero"

    def get_version_command(self) -> str:
        return f"{self._program()} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("zero ")

    async def install(self, environment: BaseEnvironment) -> None:
        binary = Path(self.options.binary or "").expanduser()
        if not binary.is_file():
            raise ValueError(f"no zero binary at {self.options.binary!r}; pass --ak binary=PATH")
        await environment.upload_file(binary, BINARY)
        # Running it finds a binary that was built for another processor or C library.
        await self.exec_as_root(environment, f"chmod 755 {BINARY} && {BINARY} --version")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        flags, variables = self._connection()
        if self.options.reasoning_effort:
            flags += ["--effort", self.options.reasoning_effort]
        # The container is the sandbox, and most forbid what zero's own needs.
        words = [self._program(), "run", "--json", "--mode", "full", *flags, *shlex.split(self.options.flags), "-"]
        command = (
            f"echo $$ >{self._remote(PID)}; "
            f"exec {shlex.join(words)} <{INSTRUCTION} >{self._remote(EVENTS)} 2>{self._remote(STDERR)}"
        )
        text = self.render_instruction(instruction)
        await self._upload_config_text(environment, content=text, remote_path=INSTRUCTION, filename="instruction.md")

        result = None
        try:
            result = await environment.exec(command, env=variables)
        finally:
            if result is None:
                await self._stop(environment)
            await self._save_trajectory(environment)
        if result.return_code in (0, EXIT_INCOMPLETE):
            return

        ending = await environment.exec(f"tail -n 1 {self._remote(EVENTS)}; tail -n 20 {self._remote(STDERR)} >&2")
        end = _find_event(ending.stdout or "", "run_end")
        if result.return_code == EXIT_FAILED_CHECK and end.get("verified") is False:
            return
        # Harbor sorts errors by their words, so it gets zero's error and none of the model's text.
        result.stdout = end.get("error")
        result.stderr = ending.stderr
        raise self._classify_exec_error(command, result)

    def populate_context_post_run(self, context: AgentContext) -> None:
        end = _find_event(self._read(EVENTS), "run_end")
        usage = end.get("usage") or {}
        context.n_input_tokens = usage.get("input")
        context.n_cache_tokens = usage.get("cached")
        context.n_output_tokens = usage.get("output")
        context.cost_usd = end.get("cost_usd")
        # Left unset, Harbor would add it up from the steps, which have no usage, and report zeros.
        context.model_usage = {}
        if usage and self.model_name:
            context.model_usage[self.model_name] = ModelUsage(
                n_input_tokens=usage["input"],
                n_cache_tokens=usage["cached"],
                n_output_tokens=usage["output"],
                cost_usd=context.cost_usd,
            )
        context.metadata = {key: end.get(key) for key in ("exit_code", "error", "turns", "denied", "files_changed")}
        self._write(ANSWER, end.get("text") or "")
        self._complete_trajectory(context)

    def _program(self) -> str:
        return "zero" if self.options.skip_install else BINARY

    def _remote(self, name: str) -> str:
        return shlex.quote(str(self.environment_logs_dir / name))

    def _connection(self) -> tuple[list[str], dict[str, str]]:
        """The flags and the variables that lead zero to Harbor's model."""
        connection = self.model_connection
        provider = connection.provider
        model = connection.model_id or ""
        if provider is None or self.skip_model_parsing:
            # It may be a name that only zero knows, such as `openai-compatible`.
            provider, _, model = (self.model_name or "").partition("/")
        if not provider or not model:
            raise ValueError(f"zero needs a provider and a model, and got {self.model_name!r}; pass -m PROVIDER/ID")

        variables = dict(connection.env)
        # For Vertex, what Harbor calls the key is the name of the project.
        if connection.api_key and connection.api_key_source_name != "VERTEXAI_PROJECT":
            variables["ZERO_API_KEY"] = connection.api_key
        if connection.user_supplied_base_url:
            variables["ZERO_BASE_URL"] = connection.user_supplied_base_url
        return [f"--provider={RENAMED_PROVIDERS.get(provider, provider)}", f"--model={model}"], variables

    async def _stop(self, environment: BaseEnvironment) -> None:
        """After Harbor's timeout, zero would otherwise work on while the hidden tests are there."""
        command = (
            f'pid=$(cat {self._remote(PID)}) && kill "$pid" && '
            f'for _ in $(seq 50); do kill -0 "$pid" || exit 0; sleep 0.2; done && kill -KILL "$pid"'
        )
        await environment.exec(command, timeout_sec=CLOSING_TIMEOUT_SECONDS)

    async def _save_trajectory(self, environment: BaseEnvironment) -> None:
        """The container converts the log, since its zero may not run on this machine."""
        opening = await environment.exec(f"head -n 1 {self._remote(EVENTS)}")
        session = _find_event(opening.stdout or "", "run_start").get("session")
        if not session:
            self.logger.warning("zero saved no session, so there is no trajectory")
            return
        show = shlex.join([self._program(), "sessions", "show", session, "--format", "atif"])
        shown = await environment.exec(f"{show} >{self._remote(TRAJECTORY)}", timeout_sec=CLOSING_TIMEOUT_SECONDS)
        if shown.return_code != 0:
            self.logger.warning("zero gave no trajectory: %s", shown.stderr or shown.stdout)

    def _complete_trajectory(self, context: AgentContext) -> None:
        """Adds the totals, which a log does not have, and gives each image a file."""
        try:
            trajectory = json.loads(self._read(TRAJECTORY))
        except ValueError:
            (self.logs_dir / TRAJECTORY).unlink(missing_ok=True)
            return
        trajectory["final_metrics"].update(
            total_prompt_tokens=context.n_input_tokens,
            total_cached_tokens=context.n_cache_tokens,
            total_completion_tokens=context.n_output_tokens,
            total_cost_usd=context.cost_usd,
        )
        for step in trajectory["steps"]:
            self._save_images(step, "message")
            for result in step.get("observation", {}).get("results", []):
                self._save_images(result, "content")
        self._write(TRAJECTORY, json.dumps(trajectory, indent=2))

    def _save_images(self, entry: Json, field: str) -> None:
        images = entry.get("extra", {}).pop("images", [])
        if not images:
            return
        parts: list[Json] = [{"type": "text", "text": entry[field]}]
        for image in images:
            content = base64.b64decode(image["base64"])
            name = f"image-{hashlib.sha256(content).hexdigest()[:16]}.{IMAGE_SUFFIXES[image['media_type']]}"
            self._write(name, content)
            parts.append({"type": "image", "source": {"media_type": image["media_type"], "path": name}})
        entry[field] = parts

    def _read(self, name: str) -> str:
        """The logs are the container's to write, so neither this nor `_write` follows a link out of them."""
        path = self.logs_dir / name
        if path.is_symlink() or not path.is_file():
            return ""
        return path.read_text(encoding="utf-8", errors="replace")

    def _write(self, name: str, content: str | bytes) -> None:
        path = self.logs_dir / name
        path.unlink(missing_ok=True)
        with path.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)


def _find_event(lines: str, kind: str) -> Json:
    """The last event of this type, or an empty one. A run that was killed has no `run_end`."""
    for line in reversed(lines.split("\n")):
        try:
            event = json.loads(line)
        except ValueError:
            continue
        if isinstance(event, dict) and event.get("type") == kind:
            return event
    return {}
