// What `#websocket` is outside Node. On Node it is `ws`, since Node 20 has no WebSocket of its own.
export const { WebSocket } = globalThis;
