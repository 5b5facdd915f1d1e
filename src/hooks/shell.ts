// The hermes-state commands in a shell line. This is no parser, so what it finds may only make a hook more careful.

const CALL = /(?<![^\s;&|(`/])hermes-state[ \t]+((?:[^;&|()`\n]|(?<=>)&)*)(?=(\|(?!\|))?)/g;
/** The lines of a here-document, unless a shell is to run them. */
const HERE_DOCUMENT = /^(?!.*\b(?:ba|z)?sh\b(?<!\.\w+))(.*<<-? *['"\\]?(\w+).*\n)[\s\S]*?^\t*\2$/gm;
const VARIABLE = /^.*(?:export +HERMES_STATE_AGENT=([^\s;&]*)|HERMES_STATE_AGENT=([^\s;&]*) [^;&|\n]*$)/s;
const TAKES_A_VALUE = /^--(root|config|timeout)$/;

export class Call {
  constructor(
    private readonly words: string[],
    /** Whether its output goes somewhere else than to the model. */
    readonly isDiverted: boolean,
    /** What the line sets HERMES_STATE_AGENT to for it. */
    private readonly variable: string | undefined,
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
    return (this.name === 'get' ? this.values('--as') : this.values('--agent', '-a'))[0] ?? this.variable;
  }

  /** Whether it leaves a receipt for its reader. */
  get isRead(): boolean {
    return (
      this.name === 'brief' || (this.name === 'get' && this.values('--agent', '-a', '--at').length === 0)
    );
  }

  private is(commands: RegExp): boolean {
    return commands.test(this.words.slice(this.words.indexOf(this.name ?? '')).join(' '));
  }

  /** Whether it changes the state, or takes something, for its agent. */
  get isWrite(): boolean {
    return this.is(/^(set|unset|append|incr|once|claim take|lease (acquire|run))\b/);
  }

  get endsClaim(): boolean {
    return this.is(/^claim (done|fail)\b/);
  }

  /** Whether it acts for the agent in the environment. */
  get inheritsAgent(): boolean {
    const acts = this.isRead || this.isWrite || this.endsClaim || this.is(/^(undo|write)\b/);
    return acts && this.agent === undefined;
  }
}

export function callsIn(line: string | undefined): Call[] {
  // In quotes, a sign of the shell's is only text.
  const plain = (line ?? '')
    .replace(HERE_DOCUMENT, '$1')
    .replace(/\\\n/g, ' ')
    .replace(/\b(?:ba|z)?sh +-l?c +(['"])(.*?)\1/gs, '$2')
    .replace(/'[^']*'|"(?:\\.|[^"\\])*"|\\./g, (quoted) =>
      quoted.replace(/['"\\]/g, '').replace(/[\s;&|()`<>]/g, '_'),
    );
  return [...plain.matchAll(CALL)].flatMap(({ index, 1: rest = '', 2: pipe }) => {
    if (/ (--help|-h)(\s|$)/.test(rest.split(' -- ')[0] as string)) return [];
    const before = plain.slice(0, index);
    const [, exported, variable = exported] = VARIABLE.exec(before) ?? [];
    const isCaptured = /(\$\(|`)[^()`\n]*$/.test(before);
    const isDiverted = pipe !== undefined || isCaptured || /(?<!2)>/.test(rest);
    return new Call(rest.trim().split(/\s+/), isDiverted, variable);
  });
}
