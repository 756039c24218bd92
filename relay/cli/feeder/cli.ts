import type { Command } from 'commander';

export function addFeederCommands(program: Command): void {
  program
    .command('feeder')
    .description("bring another system's messages into a community")
    .command('mqtt')
    .description("publish an MQTT broker's topics in channels, as events or stream frames")
    .argument('<file>', 'the YAML file that names the broker, and maps topics to channels')
    .option('--check', 'show how the file is read, and connect to nothing')
    .action(async (file: string, _options: unknown, command: Command) =>
      (await import('./run.ts')).runFeeder(file, command.optsWithGlobals()),
    );
}
