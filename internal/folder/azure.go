package folder

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// azure is a prefix in a container of Azure's Blob Storage.
type azure struct {
	client *container.Client
	prefix string
}

func newAzure(u *url.URL) (_ Folder, err error) {
	a, account := &azure{prefix: prefixOf(u)}, os.Getenv("AZURE_STORAGE_ACCOUNT")
	connection, key, token := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN")
	switch {
	case u.RawQuery != "" || connection == "" && (account == "" || key+token == ""):
		return nil, errors.New("write it as azblob://CONTAINER/PREFIX, and set AZURE_STORAGE_CONNECTION_STRING, " +
			"or AZURE_STORAGE_ACCOUNT and one of AZURE_STORAGE_KEY and AZURE_STORAGE_SAS_TOKEN")
	case key != "":
		connection = cmp.Or(connection, "AccountName="+account+";AccountKey="+key)
	default:
		connection = cmp.Or(connection, "AccountName="+account+";SharedAccessSignature="+strings.TrimPrefix(token, "?"))
	}
	a.client, err = container.NewClientFromConnectionString(connection, u.Host, nil)
	return a, err
}

// azureError leaves out the request's URL, which may hold a token.
func azureError(err error) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return withStatus(answer.StatusCode, errors.New("Azure answers "+answer.ErrorCode))
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

func (a *azure) List(ctx context.Context) (files []Entry, _ error) {
	for pages := a.client.NewListBlobsHierarchyPager("/", &container.ListBlobsHierarchyOptions{Prefix: &a.prefix}); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, azureError(err)
		}
		for _, item := range page.Segment.BlobItems {
			files = append(files, Entry{strings.TrimPrefix(*item.Name, a.prefix), *item.Properties.ContentLength})
		}
	}
	return files, nil
}

func (a *azure) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	answer, err := a.client.NewBlobClient(a.prefix+name).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset}})
	return answer.Body, azureError(err)
}

func (a *azure) Put(ctx context.Context, name string, content io.Reader, _ int64) error {
	_, err := a.client.NewBlockBlobClient(a.prefix+name).UploadStream(ctx, content, &blockblob.UploadStreamOptions{BlockSize: partSize})
	return azureError(err)
}

func (a *azure) Remove(ctx context.Context, name string) error {
	_, err := a.client.NewBlobClient(a.prefix+name).Delete(ctx, nil)
	return azureError(err)
}
