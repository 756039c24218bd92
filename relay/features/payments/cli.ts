import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { read } from 'read';
import { durationArgument, subcommand, wholeNumber } from '../../core/command-line/arguments.ts';
import { onHost, run, running } from '../../core/command-line/methods.ts';
import { fieldTable } from '../../core/command-line/output.ts';
import { PAYMENT_METHODS } from './methods.ts';
import { termInWords } from './term.ts';

/** An argument would leave the secret in the shell's history and in the list of processes. */
function readUri(): Promise<string> {
  if (!process.stdin.isTTY) return text(process.stdin);
  return read({ prompt: 'Connection string:', silent: true, output: process.stderr }).catch(() => '');
}

export function addPaymentCommands(program: Command): void {
  const group = subcommand(program, 'payments', 'sell memberships for Lightning payments');
  onHost(group, 'connect', 'connect a wallet by its NIP-47 string, which is asked for or read from stdin').action(
    async (_: unknown, command: Command) =>
      run(command, PAYMENT_METHODS.connectwallet, [await readUri()], () => 'The wallet is connected.'),
  );
  onHost(group, 'sell', 'set the price and the term of a membership')
    .requiredOption('--sats <amount>', 'the price', wholeNumber(1, 1e8))
    .requiredOption('--term <duration>', 'how long it lasts, such as 30d', durationArgument)
    .action(({ sats, term }: { sats: number; term: number }, command: Command) => {
      const said = `A membership of ${termInWords(term)} costs ${sats} sats, on the console's page /#/pay.`;
      return run(command, PAYMENT_METHODS.setprice, [{ sats, seconds: term }], () => said);
    });
  onHost(group, 'stop', 'sell no more memberships').action(
    running(PAYMENT_METHODS.setprice, () => 'Nothing is on sale.'),
  );
  onHost(group, 'disconnect', 'sell no more, and forget the wallet').action(
    running(PAYMENT_METHODS.disconnectwallet, () => 'The wallet is disconnected.'),
  );
  onHost(group, 'show', 'show the wallet, the price and the open invoices').action(
    running(PAYMENT_METHODS.getpayments, ({ wallet, price, openInvoices }) =>
      fieldTable({
        wallet: wallet?.pubkey ?? 'none',
        relays: wallet?.relays?.join(' '),
        price: price ? `${price.sats} sats for ${termInWords(price.seconds)}` : 'nothing is on sale',
        'open invoices': openInvoices,
      }),
    ),
  );
}
