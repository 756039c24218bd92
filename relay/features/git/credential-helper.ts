#!/usr/bin/env node
// git-credential-meridian [--key-file FILE] get
// Answers git's request for a password with a NIP-98 token for that repository.

import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { nowSeconds } from '../../../schema/event.ts';
import { EXIT } from '../../../schema/failure.ts';
import { readSecretKey } from '../../../schema/keys.ts';
import { Kind } from '../../../schema/kinds.ts';
import { signEvent } from '../../../schema/signatures/sign.ts';

/** No message quotes the key. */
function readSecret(file: string | undefined): Uint8Array {
  const given = file ? readFileSync(file, 'utf8') : process.env.NOSTR_SECRET_KEY;
  if (!given?.trim()) throw new Error('give --key-file FILE, or set NOSTR_SECRET_KEY');
  const key = readSecretKey(given);
  if (!key) throw new Error('the key must be an nsec or 64 hex digits');
  return key;
}

function tokenFor(url: string, secret: Uint8Array): string {
  const tags = [
    ['u', url],
    ['method', 'GET'],
  ];
  const token = signEvent({ kind: Kind.httpAuth, created_at: nowSeconds(), tags, content: '' }, secret);
  return Buffer.from(JSON.stringify(token)).toString('base64');
}

try {
  const { values, positionals } = parseArgs({ options: { 'key-file': { type: 'string' } }, allowPositionals: true });
  if (positionals.length !== 1) throw new Error('git runs this; see docs/git.md for how to set it up');
  // Git also offers to `store` and `erase`, and a token is worth neither.
  if (positionals[0] === 'get') {
    const asked = await text(process.stdin);
    const field = (name: string): string | undefined => new RegExp(`^${name}=(.*)$`, 'm').exec(asked)?.[1];
    // Without credential.useHttpPath git does not say which repository, and the token is for all of the host's.
    const url = `${field('protocol')}://${field('host')}/${field('path') ?? 'git'}`;
    process.stdout.write(`username=nostr\npassword=${tokenFor(url, readSecret(values['key-file']))}\n`);
  }
} catch (error) {
  console.error(`git-credential-meridian: ${(error as Error).message}`);
  process.exitCode = EXIT.config;
}
