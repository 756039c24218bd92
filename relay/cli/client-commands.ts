import type { Command } from 'commander';
import { subcommand } from '../core/command-line/parsers.ts';
import { addAgentCommand } from './agent/cli.ts';
import { addChatCommands } from './chat/cli.ts';
import { withClient } from './client/connect.ts';
import { addFeederCommands } from './feeder/cli.ts';

/** The commands that reach a community as any client does, with a key and none of the operator's authority. */
export function addClientCommands(program: Command): void {
  addChatCommands(program);
  subcommand(program, 'mcp', "give a community's channels to an MCP client, on standard input and output")
    .option('--read-only', 'offer no tool that writes')
    .action(async ({ readOnly }: { readOnly?: true }) => {
      const { serveMcp } = await import('./mcp/server.ts');
      await withClient((client) => serveMcp(client, readOnly === true), { lasting: true });
    });
  addAgentCommand(program);
  addFeederCommands(program);
}
