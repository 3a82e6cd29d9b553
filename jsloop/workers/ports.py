"""`MessageChannel` and its two ports, which may end up in different processes."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from jsloop.host import current
from jsloop.platform.events import EventHandler
from jsloop.workers.clone import Transferable
from jsloop.workers.endpoint import Endpoint, Notice
from jsloop.workers.parcels import Attachment, DataCloneError, Moved, Packed, discard
from jsloop.workers.wire import FarEnd, Wire, new_wire


class _End(Moved):
    """One end of a channel. It outlives its port when that is transferred."""

    def __init__(self, inbox: Iterable[Packed | Notice] = (), peer: _End | Wire | None = None):
        self.inbox = deque(inbox)
        self.peer = peer
        self.port: MessagePort | None = None

    def send(self, item: Packed | Notice) -> None:
        if self.peer is not None:
            self.peer.put(item)
        else:
            discard([item])

    def put(self, item: Packed | Notice) -> None:
        self.receive([item])

    def receive(self, items: list[Packed | Notice], is_polling: bool = False) -> None:
        if self.port is not None:
            self.port._receive(items, is_polling)
        elif self.peer is not None:
            self.inbox += items
        else:
            discard(items)

    def hang_up(self) -> None:
        self.put(Notice("close"))

    def close(self) -> None:
        peer, self.peer, self.port = self.peer, None, None
        unread = list(self.inbox)
        self.inbox.clear()
        if isinstance(peer, Wire):
            peer.close()
        elif peer is not None:
            peer.hang_up()
        discard(unread)

    def open(self) -> MessagePort:
        return MessagePort(self)

    def connect(self) -> None:
        if self.port is not None and isinstance(self.peer, Wire):
            self.port._is_remote = True
            self.port._update_hold()
            self.peer.listen(self.port._scheduler, self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the process. An end that stays behind gets a wire in place of this one."""
        peer: _End | Wire | FarEnd | None = self.peer
        if isinstance(staying := peer, _End):
            wire, peer = new_wire()
            if staying.peer is None:
                wire.close()
            else:
                staying.peer = wire
                if staying.port is not None:
                    staying.port._scheduler.call_from_any_thread(staying.connect)
        self.peer = None
        return _End, (list(self.inbox), peer)


class MessagePort(Endpoint, Transferable):
    onclose = EventHandler()

    def __init__(self, end: _End | None = None) -> None:
        if not isinstance(end, _End):
            raise TypeError("ports come in pairs: use MessageChannel().port1 and .port2")
        super().__init__(end.inbox)
        self._own_end = end
        self._send = end.send
        self._is_remote = False
        self._is_started = self._in_node
        end.port = self
        end.connect()
        self._wake()

    def post_message(self, value: Any = None, transfer: Iterable[object] = ()) -> None:
        if isinstance(transfer, list | tuple) and any(each is self for each in transfer):
            raise DataCloneError("a port cannot be transferred through itself")
        super().post_message(value, transfer)

    def start(self) -> None:
        """In browser mode, listeners from `add_event_listener` get nothing until this is called."""
        self._is_started = True
        self._listeners_changed("message")

    def close(self) -> None:
        """Close the channel. The other port still gets what has been posted to it."""
        if self._can_receive:
            self._close(self._own_end)

    def __repr__(self) -> str:
        return f"<MessagePort {'open' if self._can_receive else 'closed'}>"

    def _keeps_alive(self) -> bool:
        # A page never closes its channels. Once all else is done, nobody is left to post.
        return (self._in_node or self._is_remote) and super()._keeps_alive()

    def _listeners_changed(self, type: Any) -> None:
        self._is_started = self._is_started or self.onmessage is not None
        super()._listeners_changed(type)

    def _on_notice(self, notice: Notice) -> None:
        if notice.kind == "close":
            self.close()
        else:
            super()._on_notice(notice)

    def _close(self, end: _End | None) -> None:
        scheduler = current()
        self._can_receive = False
        self._stop_posting()
        scheduler.post(scheduler.own_job("close", self._finish_closing, end), scheduler.closings)

    def _finish_closing(self, end: _End | None) -> None:
        if end is not None:
            end.close()
        self._end()
        self._announce_close()

    def _attachment(self) -> Attachment:
        raise DataCloneError("a MessagePort cannot be copied; list it in transfer=[port]")

    def _check_transfer(self) -> None:
        if not self._can_receive:
            raise DataCloneError("this MessagePort has been closed, or transferred already")

    def _detach(self) -> _End:
        end = self._own_end
        end.port = None
        if isinstance(end.peer, Wire):
            end.peer.stop_listening()
        self._own_end = _End()
        self._inbox, self._send = self._own_end.inbox, self._own_end.send
        self._close(None)
        return end


class MessageChannel:
    """Two ports. What is posted to one arrives at the other."""

    def __init__(self) -> None:
        first = _End()
        first.peer = second = _End(peer=first)
        self.port1 = MessagePort(first)
        self.port2 = MessagePort(second)
