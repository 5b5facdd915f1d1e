import type { Command } from 'commander';
import { leaseEnvironment } from '../../coordination/leases.js';
import type { Lease, LeaseOptions } from '../../index.js';
import { badInput } from '../../model/errors.js';
import { printable } from '../../model/text.js';
import { AGENT_OPTION, type Context, define, tokenOf } from '../context.js';
import { shortTime } from '../format.js';
import { ONCE_VARIABLE, runCommand } from '../run-command.js';

const EXIT_TERMINATED = 143;
const TTL_OPTION = ['--ttl <duration>', 'how long it lasts unless renewed'] as const;

export function leaseLine({ path, agent, expires_at }: Lease): string {
  return printable(`${path}: ${agent}, until ${shortTime(expires_at)}`);
}

function defineTaking(parent: Command, usage: string, description: string, example: string): Command {
  return define(parent, usage, description, example)
    .option(...AGENT_OPTION)
    .option(...TTL_OPTION)
    .option('--wait', 'wait for another holder, whatever the config says')
    .option('--no-wait', 'exit 75 at once if it is held');
}

export function addLease(program: Command, context: Context): void {
  const lease = define(
    program,
    'lease',
    'reserve a file or a folder tree for a while',
    'lease run docs --agent writer -- ./rewrite.sh',
  );
  const taking = (options: Partial<LeaseOptions>): LeaseOptions => ({
    ...options,
    agent: context.agent(options),
  });
  defineTaking(
    lease,
    'acquire <path>',
    'take a lease, and print its token',
    'lease acquire docs --agent writer --ttl 10m',
  ).action(async (path: string, options) => {
    const granted = await context.state.acquireLease(path, taking(options));
    context.terminal.answer(granted, () => [String(granted.token)]);
    context.terminal.say(`Leased ${leaseLine(granted)}. Read it now: others may have changed it until now.`);
  });
  define(lease, 'renew <path>', 'extend a lease by its own TTL', 'lease renew docs --token "$token"')
    .requiredOption('--token <token>', "the lease's token", tokenOf)
    .option(...TTL_OPTION)
    .action(async (path: string, options: { token: number; ttl?: string }) => {
      const renewed = await context.state.renewLease(path, options);
      context.terminal.answer(renewed);
      context.terminal.say(`Renewed ${leaseLine(renewed)}.`);
    });
  define(lease, 'release <path>', 'end a lease', 'lease release docs --token "$token"')
    .option('--token <token>', "the lease's token", tokenOf)
    .option('--force', "end it, whoever holds it; the holder's later writes are refused")
    .action(async (path: string, { token, force }: { token?: number; force?: boolean }) => {
      if (token === undefined && !force)
        throw badInput('releasing a lease needs its --token', 'an operator can use --force');
      const released = await context.state.releaseLease(
        path,
        token === undefined ? { force: true } : { token },
      );
      context.terminal.answer(released);
      context.terminal.say(`Released ${released.agent}'s lease on ${released.path}.`);
    });
  define(lease, 'list', 'show the leases that are held', 'lease list --json').action(async () => {
    const leases = await context.state.leases();
    context.terminal.answer(leases, () => leases.map(leaseLine));
    if (leases.length === 0) context.terminal.say('No leases.');
  });
  defineTaking(
    lease,
    'run <path>',
    'run a command under a lease; stop it if the lease is lost',
    'lease run docs --agent writer -- ./rewrite.sh',
  )
    .usage('<path> [options] -- <command...>')
    .action(async (path: string, options) => {
      const command = context.command();
      let started = false;
      try {
        const result = await context.state.withLease(path, taking(options), (held, stop) => {
          started = true;
          return runCommand(command, { env: leaseEnvironment(held), stop });
        });
        context.adopt(result);
      } catch (error) {
        // To `once`, exit 75 would say that the command had no effect.
        if (!started || !process.env[ONCE_VARIABLE]) throw error;
        context.terminal.fail(error);
        context.exitCode = EXIT_TERMINATED;
      }
    });
}
