import pytest
import websocket

pytest.importorskip("playwright", reason="tools.classroom needs Playwright")
from tools.classroom import PATIENCE, TOKEN, lab

# Makes a kernel's socket answer any message by saying whether Nagle's algorithm is off.
SPY = """
import socket
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler as Handler

def on_message(self, _):
    off = self.ws_connection.stream.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    self.write_message(f"no delay: {bool(off)}")

Handler.on_message = on_message
"""


def test_a_kernels_messages_are_not_held_back(tmp_path):
    (config := tmp_path / "jupyter_config_dir").mkdir()
    (config / "jupyter_server_config.py").write_text(SPY, encoding="utf-8")
    with lab(tmp_path) as room:
        kernel = room.request("kernels", "POST")["id"]
        url = f"ws{room.url.removeprefix('http')}/api/kernels/{kernel}/channels?token={TOKEN}"
        channel = websocket.create_connection(url, PATIENCE, http_no_proxy=["127.0.0.1"])
        channel.send("?")
        answer = next(line for line in channel if line.startswith("no delay"))
        channel.close()
    assert answer == "no delay: True"
    assert "UserWarning" not in (tmp_path / "lab.log").read_text(encoding="utf-8")
