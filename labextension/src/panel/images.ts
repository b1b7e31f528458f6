/** Makes a pasted or dropped image small enough for a model, and for the server's limit on a message. */

import type { Picture } from "../protocol";

export const MOST_IMAGES = 5;
const LONGEST_SIDE = 1568;
const MOST_CHARACTERS = 1_400_000;

export async function pictureOf(file: Blob): Promise<Picture> {
  const image = new Image();
  image.src = URL.createObjectURL(file);
  try {
    await image.decode();
  } catch {
    throw new Error(
      "That file is not an image that the browser can read. To attach another kind, write @ and its path.",
    );
  } finally {
    URL.revokeObjectURL(image.src);
  }
  const scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [Math.ceil(image.width * scale), Math.ceil(image.height * scale)];
  const pen = canvas.getContext("2d")!;
  pen.fillStyle = "white"; // behind a plot that is transparent
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  let address = canvas.toDataURL("image/png");
  for (let quality = 0.9; address.length > MOST_CHARACTERS; quality *= 0.7) {
    address = canvas.toDataURL("image/jpeg", quality);
  }
  const [, mime, data] = /^data:(.*);base64,(.*)/.exec(address)!;
  return { mime: mime!, data: data! };
}
