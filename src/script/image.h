/*-------------------------------------------------------------------------
 *
 * image.h
 *	  Hash values by their bytes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SCRIPT_IMAGE_H
#define AJ_SCRIPT_IMAGE_H

#include "common/hashfn.h"
#include "fmgr.h"

#include "compat.h"

/* Hashes a value's bytes, however it is stored. */
static inline uint64
aj_hash_image(uint64 hash, Datum value, bool is_null, bool by_value, int length)
{
	const void *bytes = DatumGetPointer(value);
	struct varlena *whole;

	if (is_null)
		return hash_bytes_uint32_extended(0, hash + 1);
	if (by_value)
	{
		const uint64 bits = (uint64) value << (64 - BITS_PER_BYTE * length);

		return hash_bytes_extended((const unsigned char *) &bits, sizeof(bits),
								   hash);
	}
	if (length != -1)
		return hash_bytes_extended(
			bytes, length > 0 ? length : (int) strlen(bytes), hash);
	whole = PG_DETOAST_DATUM_PACKED(value);
	hash = hash_bytes_extended((const unsigned char *) VARDATA_ANY(whole),
							   (int) VARSIZE_ANY_EXHDR(whole), hash);
	if (whole != bytes)
		pfree(whole);
	return hash;
}

#endif
