"""Seeded text of the kinds that people screenshot."""

import importlib
import inspect
import random
import textwrap
from collections.abc import Callable
from pydoc_data.topics import topics

WORDS = [
    *("user", "cache", "token", "order", "index", "socket", "buffer", "layout", "config", "retry", "invoice"),
    *("pool", "queue", "handler", "upload", "filter", "session", "policy", "worker", "stream", "limit", "module"),
]
CHINESE = [
    *("无法连接到服务器，请稍后重试", "订单已提交，等待管理员审核", "配置文件格式不正确", "上传失败：文件超过大小限制"),
    *("当前用户没有访问权限", "数据库迁移已经完成", "请输入有效的手机号码", "缓存已过期，正在重新加载"),
]
JAPANESE = [
    *("サーバーに接続できませんでした", "設定ファイルが見つかりません", "パスワードを入力してください"),
    *("ビルドに失敗しました", "変更を保存しますか", "アップロードが完了しました", "権限がありません"),
]


class Texts:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def kinds(self) -> list[Callable[[], str]]:
        return [self.rustc, self.traceback, self.typescript, self.log, self.table, self.chinese, self.japanese]

    def word(self) -> str:
        return self.random.choice(WORDS)

    def snake(self) -> str:
        return f"{self.word()}_{self.word()}"

    def camel(self) -> str:
        return self.word() + self.word().title()

    def number(self, digits: int) -> int:
        return self.random.randrange(10 ** (digits - 1), 10**digits)

    def commit(self) -> str:
        return f"{self.random.getrandbits(28):07x}"

    def rustc(self) -> str:
        name, kind, line = self.snake(), self.word().title() + self.word().title(), self.random.randrange(10, 95)
        return f"""$ cargo build --release
   Compiling {self.word()}-{self.word()} v0.{self.number(1)}.{self.number(2)}
error[E0{self.number(3)}]: borrow of moved value: `{name}`
  --> src/{self.word()}/{self.snake()}.rs:{line + 3}:{self.number(2)}
   |
{line} |     let {name} = {kind}::load()?;
   |         {"-" * len(name)} move occurs here
{line + 1} |     spawn_{self.word()}({name});
{line + 3} |     println!("{{}}", {name}.len());
   |                    {"^" * len(name)} value borrowed here after move
   |
   = note: required by `{kind}`
error: could not compile due to {self.number(1)} previous errors"""

    def traceback(self) -> str:
        frames = [
            f'  File "/srv/{self.word()}/{self.snake()}.py", line {self.number(3)}, in {self.snake()}\n'
            f"    return self.{self.snake()}({self.word()}, timeout={self.number(2)})"
            for _ in range(5)
        ]
        error = self.random.choice(["OSError", "KeyError", "ValueError", "IndexError", "TimeoutError"])
        return "\n".join(["Traceback (most recent call last):", *frames, f"{error}: '{self.snake().upper()}'"])

    def typescript(self) -> str:
        name, items = self.camel(), self.camel()
        return f"""import {{ {self.camel()}, {self.camel()} }} from "./{self.word()}.ts";

export async function {name}({items}: string[]) {{
  const {self.camel()} = new Map<string, number>();
  for (const item of {items}) {{
    if (item.length > {self.number(3)} || !{self.camel()}(item)) {{
      throw new Error(`bad {self.word()}: ${{item}}`);
    }}
    await {self.word()}.{self.camel()}(item, {{ retries: {self.number(1)} }});
  }}
  return {items}.map((x) => x.trim());
}}"""

    def log(self) -> str:
        return "\n".join(
            f"12:{self.random.randrange(10, 60)}:07 {self.random.choice(['INFO ', 'WARN ', 'ERROR'])} "
            f"{self.word()}.{self.camel()} commit {self.commit()} took {self.number(3)}ms"
            for _ in range(14)
        )

    def table(self) -> str:
        def row() -> tuple[str, ...]:
            name = f"{self.word()}-{self.word()}-{self.commit()[:5]}"
            return name, self.random.choice(["Running", "CrashLoopBackOff", "Pending"]), f"v1.{self.number(2)}"

        rows = [("NAME", "STATUS", "VERSION"), *(row() for _ in range(10))]
        return "\n".join(f"{name:<28}{status:<20}{version}" for name, status, version in rows)

    def messages(self, sentences: list[str]) -> str:
        chosen = self.random.sample(sentences, 7)
        return "\n".join(f"{text} {self.camel()} ERR_{self.number(4)}" for text in chosen)

    def chinese(self) -> str:
        return self.messages(CHINESE)

    def japanese(self) -> str:
        return self.messages(JAPANESE)


def borrowed_lines(pick: random.Random, count: int) -> list[str]:
    """From the source of Python's own library."""
    module = pick.choice(["argparse", "tarfile", "smtplib", "zipimport", "statistics", "pathlib"])
    source = inspect.getsource(importlib.import_module(module))
    lines = [line for line in source.splitlines() if line.strip() and line.isascii()]
    start = pick.randrange(len(lines) - count)
    return [line[:90] for line in lines[start : start + count]]


def borrowed_code(pick: random.Random) -> str:
    return "\n".join(borrowed_lines(pick, 28))


def borrowed_diff(pick: random.Random) -> str:
    return "\n".join(pick.choice("-+- +") + line for line in borrowed_lines(pick, 16))


def borrowed_prose(pick: random.Random) -> str:
    """From the language reference that Python's `help` shows."""
    paragraphs = [part for topic in topics.values() for part in topic.split("\n\n")]
    plain = [" ".join(it.split()) for it in paragraphs if it.isascii() and it[:1].isalpha() and len(it) > 200]
    return "\n".join(textwrap.wrap(" ".join(pick.sample(plain, 4)), 70)[:20])
