// Written by `pi-vision install`; edits are overwritten.
// Matches each user message to what was typed, which only the `input` hook sees unexpanded.

const MAX_QUEUED = 32;

export interface Input {
  turn: string;
  text: string;
  /** Set if it waits behind a run, as a steer or a follow-up. */
  queue: string | undefined;
  /** The data of the images that Pi was left with. */
  images: string[];
}

export class Inputs {
  private waiting: Input[] = [];

  add(input: Input): void {
    const queued = this.waiting.filter(({ queue }) => queue);
    this.waiting = [...queued.slice(-MAX_QUEUED), input];
  }

  /** For when Pi has nothing queued: what is still here was taken back. */
  dropQueued(): void {
    this.waiting = this.waiting.filter(({ queue }) => !queue);
  }

  /** By now Pi may have expanded the text, changed the images, or reordered the queue. */
  claim(text: string, images: string[]): Input | undefined {
    const steers = this.waiting.filter(({ queue }) => queue !== "followUp");
    const followUps = this.waiting.filter(({ queue }) => queue === "followUp");
    const inDeliveryOrder = [...steers, ...followUps];
    const withLikeText = inDeliveryOrder.filter(
      (input) => input.text.startsWith("/") || text.includes(input.text),
    );
    const withSameImages = withLikeText.filter((input) => areEqual(input.images, images));
    // Pi leaves such a note when it resizes or drops an image.
    const hasChangedImages = text.includes("[Image");
    const claimed =
      inDeliveryOrder.find(({ queue }) => !queue) ??
      withSameImages.find((input) => input.text === text) ??
      withSameImages[0] ??
      withLikeText.find((input) => hasChangedImages && input.images.length > 0);
    this.waiting = this.waiting.filter((input) => input !== claimed);
    return claimed;
  }
}

function areEqual(first: string[], second: string[]): boolean {
  return first.length === second.length && first.every((data, index) => data === second[index]);
}
