import type { Command } from 'commander';
import { type Claim, OutcomeUnknown } from '../../index.js';
import { printable } from '../../model/text.js';
import { AGENT_OPTION, type Context, define } from '../context.js';
import { shortTime } from '../format.js';
import { type CommandResult, ONCE_VARIABLE, runCommand } from '../run-command.js';

interface Options {
  agent?: string;
  retry: boolean;
  ttl?: string;
}

const RETRY_OPTION = ['--no-retry', 'exit 1 if the last run of this key failed'] as const;

/** The command ran and said no. */
class Failed extends Error {}

function claimLine({ key, status, agent, at }: Claim): string {
  return printable(`${status.padEnd(7)}  ${shortTime(at)}  ${agent}  ${key}`);
}

async function runOnce(context: Context, key: string, options: Options): Promise<void> {
  const { terminal, state } = context;
  const command = context.command();
  const work = async (): Promise<CommandResult> => {
    const result = await runCommand(command, { env: { [ONCE_VARIABLE]: '1' } });
    context.adopt(result);
    if (result.killed) throw new OutcomeUnknown();
    if (result.code !== 0) throw new Failed();
    return result;
  };
  try {
    const { ran, claim } = await state.once(key, { ...options, agent: context.agent(options) }, work);
    // When the command ran, stdout is the command's.
    if (ran) return;
    terminal.answer({ ran, ...claim });
    terminal.say(`Skipped: ${key} was done by ${claim.agent} at ${shortTime(claim.at)}.`);
  } catch (error) {
    if (error instanceof OutcomeUnknown) {
      terminal.warn(
        `the command was killed, so the outcome of ${key} is unknown; settle it with "claim done" or "claim fail"`,
      );
    } else if (!(error instanceof Failed)) throw error;
  }
}

export function addOnce(program: Command, context: Context): void {
  define(
    program,
    'once <key>',
    'run a command unless any agent has run it to success',
    'once comment-pr-47 --agent reviewer -- gh pr comment 47 -b LGTM',
  )
    .usage('<key> [options] -- <command...>')
    .option(...AGENT_OPTION)
    .option(...RETRY_OPTION)
    .action((key: string, options: Options) => runOnce(context, key, options));
}

export function addClaim(program: Command, context: Context): void {
  const claim = define(
    program,
    'claim',
    'the steps of "once", and how an unknown outcome is settled',
    'claim take comment-pr-47 --agent reviewer',
  );
  const show = (result: Claim): void => {
    context.terminal.answer(result);
    context.terminal.say(`${result.key} is ${result.status}, by ${result.agent}.`);
  };
  define(
    claim,
    'take <key>',
    'claim a key; exit 1 if it is taken, done or unknown',
    'claim take comment-pr-47 --agent reviewer',
  )
    .option(...AGENT_OPTION)
    .option('--ttl <duration>', 'after this long with no word it is unknown (default: 1h)')
    .option(...RETRY_OPTION)
    .action(async (key: string, options: Options) =>
      show(await context.state.takeClaim(key, { ...options, agent: context.agent(options) })),
    );
  const endings = [
    ['done', 'done', 'record that the work took effect'],
    ['fail', 'failed', 'record that it did not, so that it may run again'],
  ] as const;
  for (const [name, status, description] of endings) {
    define(claim, `${name} <key>`, description, `claim ${name} comment-pr-47 --agent reviewer`)
      .option(...AGENT_OPTION)
      .action(async (key: string, options: Options) =>
        show(await context.state.endClaim(key, status, { agent: context.agentIfNamed(options) })),
      );
  }
  define(claim, 'list', 'show every claim', 'claim list --json').action(async () => {
    const claims = await context.state.claims();
    context.terminal.answer(claims, () => claims.map(claimLine));
    if (claims.length === 0) context.terminal.say('No claims.');
  });
}
