// Uses every core function of NVTX, through NVIDIA's own header, for test_markers.py.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static nvtxEventAttributes_t named(const char *name)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
}

#define MARK_PAYLOAD(type, member, value)            \
    do {                                             \
        nvtxEventAttributes_t with = named(#type);   \
        with.payload.llValue = -1;                   \
        with.payloadType = NVTX_PAYLOAD_TYPE_##type; \
        with.payload.member = (value);               \
        nvtxMarkEx(&with);                           \
    } while (0)

static void mark_payloads(void)
{
    MARK_PAYLOAD(UNSIGNED_INT64, ullValue, 18446744073709551615U);
    MARK_PAYLOAD(INT64, llValue, -5000000000);
    MARK_PAYLOAD(DOUBLE, dValue, 0.1);
    MARK_PAYLOAD(UNSIGNED_INT32, uiValue, 4000000000U);
    MARK_PAYLOAD(INT32, iValue, -7);
    MARK_PAYLOAD(FLOAT, fValue, 1.5F);
}

static void mark_categories(nvtxDomainHandle_t domain)
{
    nvtxNameCategoryA(1, "one");
    nvtxNameCategoryW(2, L"two");
    nvtxDomainNameCategoryA(domain, 1, "uno");
    nvtxDomainNameCategoryW(domain, 2, L"dos");
    nvtxEventAttributes_t event = named("category");
    event.colorType = NVTX_COLOR_ARGB;
    event.color = 0xff00ff00;
    for (event.category = 1; event.category <= 3; event.category++) {
        nvtxMarkEx(&event);
        nvtxDomainMarkEx(domain, &event);
    }
}

// The stacks of two domains cross. Prints the levels that NVTX returns.
static void push_and_pop(nvtxDomainHandle_t domain)
{
    nvtxEventAttributes_t event = named("push ex");
    printf("%d ", nvtxRangePushA("push a"));
    printf("%d ", nvtxRangePushW(L"push w"));
    printf("%d ", nvtxRangePushEx(&event));
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    char text[] = "registered a";
    event.message.registered = nvtxDomainRegisterStringA(domain, text);
    text[0] = '?';
    printf("%d ", nvtxDomainRangePushEx(domain, &event));
    for (int i = 0; i < 3; i++)
        printf("%d ", nvtxRangePop());
    printf("%d ", nvtxDomainRangePop(nvtxDomainCreateW(L"library")));
    printf("%d\n", nvtxRangePop() < 0);
}

static void *end_elsewhere(void *range)
{
    nvtxNameOsThreadW((uint32_t)pthread_self(), L"helper é");
    nvtxMarkW(L"wide é 名 😀");
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

static void start_and_end(nvtxDomainHandle_t domain)
{
    nvtxEventAttributes_t event = named("start ex");
    nvtxRangeId_t first = nvtxRangeStartA("start a"), second = nvtxRangeStartW(L"start w");
    pthread_t helper;
    pthread_create(&helper, NULL, end_elsewhere, &first);
    pthread_join(helper, NULL);
    nvtxRangeEnd(second);
    nvtxRangeEnd(nvtxRangeStartEx(&event));
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringW(domain, L"registered w");
    nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event));
}

int main(void)
{
    nvtxInitialize(NULL);
    nvtxNameOsThreadA((uint32_t)syscall(SYS_gettid), "the main thread");
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxMarkA("mark a");
    nvtxMarkA(NULL);
    mark_payloads();
    mark_categories(domain);
    push_and_pop(domain);
    start_and_end(domain);
    nvtxDomainDestroy(domain);
    nvtxRangePushA("never popped");
    return 0;
}
