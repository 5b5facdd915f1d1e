import type { Command } from 'commander';
import { badInput } from '../../model/errors.js';
import { AGENT_OPTION, type Context, define } from '../context.js';
import { runCommand } from '../run-command.js';

export function addLock(program: Command, context: Context): void {
  define(
    program,
    'lock [file]',
    'run a command under the lock of a file, or a named lock',
    'lock --name deploy -- ./deploy.sh',
  )
    .usage('(<file> | --name <name>) [options] -- <command...>')
    .option('--name <name>', 'a lock that is about no file')
    .option('--shared', 'let other readers in')
    .option(...AGENT_OPTION)
    .action(
      async (file: string | undefined, options: { name?: string; shared?: boolean; agent?: string }) => {
        const { name, shared } = options;
        if ((file === undefined) === (name === undefined))
          throw badInput('name one thing to lock', 'give either FILE or --name NAME');
        const command = context.command();
        const locking = { shared, agent: context.agentIfNamed(options) };
        context.adopt(
          await context.state.withLock(
            file ?? { name: name as string },
            (lock) => runCommand(command, { lock }),
            locking,
          ),
        );
      },
    );
}
