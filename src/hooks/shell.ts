// The hermes-state commands in a shell line. This is no parser, so what it finds may only make a hook more careful.

const CALL = /(?<![^\s;&|(`/])hermes-state[ \t]+((?:[^;&|()`\n]|(?<=>)&)*)(?=(\|(?!\|))?)/g;
const TAKES_A_VALUE = /^--(root|config|timeout)$/;

export class Call {
  constructor(
    private readonly words: string[],
    /** Whether its output goes somewhere else than to the model. */
    readonly isDiverted: boolean,
    /** Whether the line sets HERMES_STATE_AGENT. */
    private readonly setsAgent: boolean,
  ) {}

  get name(): string | undefined {
    return this.words.find(
      (word, i) => !word.startsWith('-') && !TAKES_A_VALUE.test(this.words[i - 1] ?? ''),
    );
  }

  /** The values that some options are given. */
  values(...options: string[]): string[] {
    return this.words.flatMap((word, i) => {
      const [, option = '', joined] = /^(--[^=]+|-\w)=?(.*)/.exec(word) ?? [];
      return options.includes(option) ? joined || (this.words[i + 1] ?? '') : [];
    });
  }

  /** The agent that it names as the one who acts. */
  get agent(): string | undefined {
    return (this.name === 'get' ? this.values('--as') : this.values('--agent', '-a'))[0];
  }

  /** Whether it leaves a receipt for its reader. */
  get isRead(): boolean {
    return (
      this.name === 'brief' || (this.name === 'get' && this.values('--agent', '-a', '--at').length === 0)
    );
  }

  /** Whether it acts for the agent in the environment. */
  get inheritsAgent(): boolean {
    const acts = /^(set|unset|append|incr|undo|once|write|claim (take|done|fail)|lease (acquire|run))\b/;
    const line = this.words.slice(this.words.indexOf(this.name ?? '')).join(' ');
    return (this.isRead || acts.test(line)) && this.agent === undefined && !this.setsAgent;
  }
}

export function callsIn(line: string | undefined): Call[] {
  // In quotes, a sign of the shell's is only text.
  const plain = (line ?? '')
    .replace(/\\\n/g, ' ')
    .replace(/\b(?:ba|z)?sh +-l?c +(['"])(.*?)\1/gs, '$2')
    .replace(/'[^']*'|"(?:\\.|[^"\\])*"|\\./g, (quoted) =>
      quoted.replace(/['"\\]/g, '').replace(/[\s;&|()`<>]/g, '_'),
    );
  return [...plain.matchAll(CALL)].map(({ index, 1: rest = '', 2: pipe }) => {
    const isCaptured = /(\$\(|`)[^()`\n]*$/.test(plain.slice(0, index));
    const isDiverted = pipe !== undefined || isCaptured || /(?<!2)>/.test(rest);
    return new Call(rest.trim().split(/\s+/), isDiverted, plain.includes('HERMES_STATE_AGENT='));
  });
}
