"""Start a notebook's process with the large libraries already imported.

Importing them takes longer than most notebooks run. Each notebook still has a process
of its own, and imports this package for itself.
"""

import multiprocessing
import os
import sys
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from jupyter_client.provisioning.local_provisioner import LocalProvisioner

CAN_FORK = sys.platform == "linux"
PROCESSES: Any = multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
_LIBRARIES = """
    ipykernel.kernelapp matplotlib.backends.backend_agg matplotlib.pyplot nbclient
    nbdev.test numba pandas pytest scipy.signal sklearn.datasets sklearn.ensemble
    sklearn.model_selection sklearn.neighbors sympy
"""
if CAN_FORK:
    PROCESSES.set_forkserver_preload(_LIBRARIES.split())


def _serve(arguments: list[str], folder: str) -> None:
    os.chdir(folder)
    IPKernelApp.launch_instance(argv=arguments, parent_handle=os.getppid())


class _Kernel:
    """A forked IPython kernel, with as much of `Popen` as Jupyter uses."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], folder: str) -> None:
        self._process = PROCESSES.Process(target=_serve, args=(arguments, folder))
        self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def poll(self) -> Any:
        return self._process.exitcode

    def wait(self) -> Any:
        self._process.join()
        return self.poll()

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)


class ForkingProvisioner(LocalProvisioner):
    """Give Jupyter a forked kernel in place of `python -m ipykernel_launcher`."""

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
        """Start the kernel, and return how to connect to it."""
        kernel: Any = _Kernel(cmd[cmd.index("-f") :], str(kwargs["cwd"]))
        self.process, self.pid = kernel, kernel.pid
        return self.connection_info
