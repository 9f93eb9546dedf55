"""A kernel in a scratch folder, under limits of time and memory. It is no sandbox."""

import asyncio
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import psutil  # type: ignore[import-untyped]
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

import course_lib
from course_lib._language import N_, language
from course_lib.classroom.grading.plan import Try
from course_lib.classroom.grading.wording import bilingual, shown
from course_lib.classroom.lessons import Lesson, Stub

_SETTINGS = {
    "COURSE_LIB_DEVICE": "cpu",
    "COURSE_LIB_SEED": "0",
    "COURSE_LIB_SWEEP_SLIDERS": "0",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    "MKL_NUM_THREADS": "1",
    "MPLBACKEND": "agg",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "TQDM_DISABLE": "1",
}
_PROBE = "__import__('importlib').import_module('course_lib.classroom.grading.probe')"
_START_SECONDS = 600
_LARGEST_REPORT = 100_000_000
_SILENT = logging.Logger(__name__, logging.CRITICAL)
_BROKE = N_("It broke the Python that was running it.")
_DIED = N_("It made Python crash or exit (the kernel died).")
_TOO_LARGE = N_("It was stopped for using over {limit:g} GB of memory.")
_TOO_SLOW = N_(
    "It was stopped at the time limit, {limit:g} seconds. "
    "Is there an endless loop, or a flood of output?"
)


@dataclass(frozen=True)
class Limits:
    """`seconds` is for each exercise. `gigabytes` is on top of the idle kernel's memory."""

    seconds: float
    gigabytes: float


class Stopped(Exception):
    """The student's code ended the kernel, or made us end it. The arguments: status, message."""


class _Client(NotebookClient):
    def process_message(self, msg: dict[str, Any], *arguments: Any) -> None:
        if msg["msg_type"] == "status":  # no output is kept
            super().process_message(msg, *arguments)


class Kernel:
    """Runs one submission's answers. It starts when first needed, and again after being stopped."""

    def __init__(
        self, lesson: Lesson, modules: dict[str, bytes], limits: Limits, own: Iterable[Path] = ()
    ) -> None:
        """`own` are the files of the instructor's exercises."""
        self._lesson, self._modules, self._limits = lesson, modules, limits
        self._own = list(map(str, own))
        self._client: _Client | None = None
        self._process: psutil.Process | None = None
        self._scratch: Path | None = None
        self._idle_bytes = 0

    async def attempt(self, stub: Stub, work: Try) -> Any:
        """Return the probe's report on one answer, in the current language, or raise Stopped."""
        scratch = self._scratch or await self._start()
        report = scratch / f"{stub.exercise}.json"
        task = {
            "exercise": stub.exercise,
            "name": stub.name,
            "steps": [vars(step) | {"place": shown(step.place)} for step in work.steps],
            "lessons_functions": work.lessons_functions,
            "report": str(report),
        }
        try:
            await self._execute(f"{_PROBE}.attempt({json.dumps(task)!r})", self._limits)
            with report.open("rb") as file:
                return json.loads(file.read(_LARGEST_REPORT))
        except Stopped as stop:
            status, message = stop.args
        except (CellExecutionError, OSError, ValueError):
            status, message = "crashed", bilingual(_BROKE)
        await self.close()
        raise Stopped(status, message)

    async def _start(self) -> Path:
        try:
            return await self._launch()
        except (RuntimeError, Stopped):  # another program may have taken one of its ports
            await self.close()
        try:
            return await self._launch()
        except (RuntimeError, Stopped) as error:
            raise ValueError(
                f"a kernel could not start ({error.args[-1]}). This is no student's fault. "
                "Run 'course-lib doctor', then this command again."
            ) from error

    async def _launch(self) -> Path:
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="course-lib-"))
        (work := scratch / "work").mkdir()
        # With no folders to search, "python3" can only be the interpreter that is running now.
        manager = AsyncKernelManager(
            kernel_name="python3",
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(scratch / "connection.json"),
            log=_SILENT,
        )
        self._client = client = _Client(
            nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()]),
            km=manager,
            timeout=None,
            startup_timeout=_START_SECONDS,
            extra_arguments=["--IPKernelApp.capture_fd_output=False"],
            log=_SILENT,
        )
        places = dict.fromkeys(("IPYTHONDIR", "TMPDIR", "TEMP", "TMP"), str(scratch))
        await client.async_start_new_kernel(
            cwd=str(work),
            env={**os.environ, **_SETTINGS, **places},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._process = psutil.Process(getattr(manager.provisioner, "pid"))  # noqa: B009
        await client.async_start_new_kernel_client()
        home = str(Path(course_lib.__file__).parents[1])
        code = [
            f"__import__('sys').path.append({home!r})",
            self._lesson.set_up,
            f"{_PROBE}.settle({self._own!r}, {language()!r})",
        ]
        try:
            await self._execute("\n".join(code), Limits(_START_SECONDS, sys.maxsize))
        except CellExecutionError as error:
            raise RuntimeError(f"{error.ename}: {error.evalue}") from error
        self._idle_bytes = self._bytes_in_use()
        for name, content in self._modules.items():
            (work / name).write_bytes(content)
        return scratch

    async def _execute(self, code: str, limits: Limits) -> None:
        assert self._client is not None
        cell = nbformat.v4.new_code_cell(code)
        running = asyncio.ensure_future(self._client.async_execute_cell(cell, 0))
        deadline = time.monotonic() + limits.seconds
        try:
            while not (await asyncio.wait([running], timeout=0.05))[0]:
                if self._bytes_in_use() - self._idle_bytes > limits.gigabytes * 1e9:
                    raise Stopped("out of memory", bilingual(_TOO_LARGE, limit=limits.gigabytes))
                if time.monotonic() > deadline:
                    raise Stopped("timed out", bilingual(_TOO_SLOW, limit=limits.seconds))
            running.result()
        except DeadKernelError:
            raise Stopped("crashed", bilingual(_DIED)) from None
        finally:
            if not running.done():  # nbclient tidies up when it sees that the kernel is dead
                self._kill()
                running.cancel()
                await asyncio.gather(running, return_exceptions=True)

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._process:
                return [self._process, *self._process.children(recursive=True)]
        return []

    def _bytes_in_use(self) -> int:
        total = 0
        for process in self._family():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _kill(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        if self._process and sys.platform != "win32":  # a dead kernel's children are in its group
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def close(self) -> None:
        """End the kernel and whatever it started, and remove the scratch folder."""
        self._kill()
        client, scratch = self._client, self._scratch
        self._client = self._process = self._scratch = None
        try:
            if client and client.kc:
                client.kc.stop_channels()
            if client and isinstance(client.km, AsyncKernelManager) and client.km.has_kernel:
                await client.km.shutdown_kernel(now=True)
        finally:
            if scratch:
                shutil.rmtree(scratch, ignore_errors=True)
