"""A machine that runs Windows programs, under Wine."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from rig.network import Host, Network
from rig.process import NOBODY, Process, RigError, wait_until
from rig.windows_stack import CountingIds

_BOOT = Path(__file__).with_name("wine_boot.sh")
_READY = "wine ready"
_AS_USER = (
    *("setarch", "--addr-no-randomize"),  # scripts/wine says why.
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
)
_MAY_OPEN_RAW_SOCKETS = ("--inh-caps=+net_raw", "--ambient-caps=+net_raw")
_ENVIRONMENT = ("WINEPREFIX=/run/wine", "HOME=/run", "TMPDIR=/run", "WINEDEBUG=-all,err+module")
_GROUP = ("group=", "AnyVerbs")
_SERVICES = r"HKLM\System\CurrentControlSet\Services"

# The first process of the machine. It stays to collect the processes that Wine orphans.
_INIT = f"""
mount -t tmpfs -o uid={NOBODY} wine /run
install -m 755 "$0" /run/boot
"$@" WINEDEBUG=-all,err+module,err+seh,warn+debugstr /run/boot
echo {_READY}
sleep infinity & wait
"""


class Windows(Host):
    """A host with a wineserver of its own. Its programs run as a user with no privileges.

    An `administrator`'s may open raw sockets. Wine's files are in a private /run and its processes
    in a pid namespace, so both vanish with the machine. The switch numbers its IPv4 IDs as Windows
    would, and `ids.packets` counts how often.
    """

    def __init__(self, network: Network, *, administrator: bool = False) -> None:
        self._init: Process | None = None
        super().__init__(network, offload=False)
        self.ids = CountingIds(self)
        self.ids.install()
        init = self._init = self.start(
            *("unshare", "--pid", "--mount-proc", "--kill-child", "bash", "-ec", _INIT, str(_BOOT)),
            *(*_AS_USER, *(_MAY_OPEN_RAW_SOCKETS if administrator else ()), "env", *_ENVIRONMENT),
        )
        wait_until(lambda: _READY in init.stdout or init.status is not None, 120)
        if _READY not in init.stdout:
            raise RigError(f"Wine did not start:\n{init}")
        self._pid = init.pid

    def start_program(
        self, program: Path, *arguments: str, environment: Sequence[str] = ()
    ) -> Process:
        """Starts a Windows program. It sees this kernel's files under their own paths."""
        return self.namespace.start(
            *("nsenter", f"--mount=/proc/{self._pid}/ns/mnt"),
            f"--pid=/proc/{self._pid}/ns/pid_for_children",
            *(*_AS_USER, "env", *_ENVIRONMENT, *environment, "wine", str(program), *arguments),
            title=f"windows{self.number}: {shlex.join([*environment, program.name, *arguments])}",
        )

    def start_driver(self, image: Path, parameters: Mapping[str, int | str] = {}) -> None:
        """As a service named after the file. Drivers of one group share a process, and can meet."""
        name = image.stem
        self._run_tool("sc", "create", name, "type=", "kernel", "binPath=", f"Z:{image}", *_GROUP)
        for value, data in parameters.items():
            kind = "REG_DWORD" if isinstance(data, int) else "REG_SZ"
            key = rf"{_SERVICES}\{name}\Parameters"
            self._run_tool("reg", "add", key, "/v", value, "/t", kind, "/d", str(data), "/f")
        self._run_tool("net", "start", name)

    def stop_driver(self, image: Path) -> None:
        """Returns once it has unloaded, and forgets its service."""
        self._run_tool("net", "stop", image.stem)
        self._run_tool("sc", "delete", image.stem)

    @property
    def debug_output(self) -> str:
        """What the drivers have given DbgPrint, and any crash of theirs."""
        return self._init.stderr if self._init else ""

    def _run_tool(self, tool: str, *arguments: str) -> None:
        process = self.start_program(Path(tool), *arguments).wait()
        if process.status != 0:
            raise RigError(f"failed:\n{process}{self.debug_output}")

    def close(self) -> None:
        if self._init:
            self._init.kill()
        super().close()
