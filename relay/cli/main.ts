#!/usr/bin/env node
// The `meridian` command. Its clients load none of the relay, which would take them longer than their work does.
const name = process.argv.slice(2).find((word) => !word.startsWith('-'));
await (['chat', 'mcp', 'agent', 'feeder'].includes(name ?? '')
  ? import('./client-program.ts')
  : import('./program.ts'));
