"""A Jupyter server extension: a kernel's messages leave for the browser at once.

By default TCP holds back a short packet until the one before it is acknowledged (Nagle's
algorithm). An explorer's picture follows two short status messages, so its last bytes would wait.
"""

from typing import Any

_SETTING = "kernel_websocket_connection_class"


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    usual: Any = server.web_app.settings[_SETTING]

    class Undelayed(usual):
        def connect(self) -> Any:
            self.websocket_handler.set_nodelay(True)
            return super().connect()

    server.web_app.settings[_SETTING] = Undelayed
