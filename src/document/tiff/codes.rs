//! The numbers that a TIFF's tags hold, by their names in the specification.

pub(super) mod compression {
    pub const NONE: u32 = 1;
    pub const MODIFIED_HUFFMAN: u32 = 2;
    pub const GROUP_3_FAX: u32 = 3;
    pub const GROUP_4_FAX: u32 = 4;
    pub const LZW: u32 = 5;
    pub const OLD_JPEG: u32 = 6;
    pub const JPEG: u32 = 7;
    pub const DEFLATE: u32 = 8;
    pub const PACKBITS: u32 = 32773;
    pub const OLD_DEFLATE: u32 = 32946;
    pub const JPEG_2000: u32 = 34712;
    pub const LZMA: u32 = 34925;
    pub const ZSTD: u32 = 50000;
    pub const WEBP: u32 = 50001;
}

pub(super) mod photometric {
    pub const WHITE_IS_ZERO: u32 = 0;
    pub const BLACK_IS_ZERO: u32 = 1;
    pub const RGB: u32 = 2;
    pub const PALETTE: u32 = 3;
    pub const MASK: u32 = 4;
    pub const CMYK: u32 = 5;
    pub const YCBCR: u32 = 6;
    pub const CIE_LAB: u32 = 8;
    pub const ICC_LAB: u32 = 9;
    pub const ITU_LAB: u32 = 10;
}

pub(super) mod predictor {
    pub const NONE: u32 = 1;
    pub const HORIZONTAL: u32 = 2;
    pub const FLOATING_POINT: u32 = 3;
}

pub(super) mod sample_format {
    pub const UNSIGNED: u32 = 1;
    pub const FLOAT: u32 = 3;
}

pub(super) mod extra_sample {
    pub const UNSPECIFIED: u16 = 0;
    pub const ASSOCIATED_ALPHA: u16 = 1;
    pub const UNASSOCIATED_ALPHA: u16 = 2;
}
