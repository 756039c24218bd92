import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import {
  CallToolRequestSchema,
  type CallToolResult,
  type Tool as Listed,
  ListToolsRequestSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { Refusal } from '../../../schema/reasons.ts';
import { validate } from '../../../schema/validate.ts';
import type { Client } from '../../client/client.ts';
import { asError } from '../../client/refused.ts';
import { within } from '../../client/retry.ts';
import { VERSION } from '../../runtime/version.ts';
import { type Tool, toolsFor, UNTRUSTED } from './tools.ts';

const TIMEOUT_MS = 20_000;

const answer = (text: string, isError?: true): CallToolResult => ({ content: [{ type: 'text', text }], isError });

/** The client waits for a relay that is away, and a model should not. */
function inTime(client: Client, tool: Tool, input: unknown): Promise<unknown> {
  const pending = tool.writes ? ' This may still take effect when it is back, so read before you try again.' : '';
  return within(TIMEOUT_MS, tool.run(client, input), `The relay does not answer.${pending}`);
}

/** Serves until its client closes standard input. It checks arguments itself, for the project's plain errors. */
export async function serveMcp(client: Client, readOnly: boolean): Promise<void> {
  const tools = toolsFor(readOnly);
  const instructions = `The channels of the community at ${client.address}. ${UNTRUSTED}`;
  const server = new Server({ name: 'meridian', version: VERSION }, { capabilities: { tools: {} }, instructions });
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: [...tools].map(([name, { description, input, writes }]) => ({
      name,
      description,
      inputSchema: z.toJSONSchema(input, { io: 'input' }) as Listed['inputSchema'],
      annotations: { readOnlyHint: !writes, destructiveHint: writes === 'changes' },
    })),
  }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const tool = tools.get(params.name);
    if (!tool)
      return answer(toolsFor(false).has(params.name) ? 'This server is read-only.' : 'There is no such tool.', true);
    const input = validate(tool.input, params.arguments ?? {});
    if (input instanceof Refusal) return answer(input.cause, true);
    return inTime(client, tool, input).then(
      (result) => answer(JSON.stringify(result)),
      (error) => answer(asError(error).message, true),
    );
  });
  await server.connect(new StdioServerTransport());
  await new Promise((resolve) => process.stdin.once('end', resolve));
  await server.close();
}
