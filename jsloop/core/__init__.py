"""The scheduler: queues, timers, the two modes, and the asyncio loops that host them."""
