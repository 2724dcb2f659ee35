anyverbs_layer(kernel_open USES anyverbs_nt SOURCES open_ndk.c)
